// The time that a list is of: what was true then, or what was believed then.

import { amend, place } from "./address.js";
import { h } from "./dom.js";
import { rollBackButton } from "./operations.js";
import { moment } from "./parts.js";
import { need } from "./requests.js";

const STEPS = 1000;

function chosen() {
  const { time, mode } = place();
  const date = new Date(time);
  return {
    mode: mode === "known_at" ? mode : "as_of",
    time: date.getTime() ? date.toISOString() : null,
  };
}

// For a request: `{ as_of }`, `{ known_at }` or nothing.
export function chosenTime() {
  const { mode, time } = chosen();
  return time ? { [mode]: time } : {};
}

// As a field for a date and time holds it, in the reader's zone.
function local(time) {
  const date = new Date(time);
  return new Date(date - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19);
}

export function timeSlider(scope) {
  const { mode, time } = chosen();
  const span = need("span", "span", { tenant: scope.tenant, user: scope.user }).data ?? {};
  // A Date drops microseconds, which would put the slider's start just before the first memory.
  const [first, last] = [Date.parse(span[mode]) + 1, Date.parse(span.now)];
  const set = (date) => amend({ time: date?.getTime() ? date.toISOString() : null, from: null });
  const slide = ({ target }) =>
    set(
      target.valueAsNumber < STEPS
        ? new Date(first + ((last - first) * target.valueAsNumber) / STEPS)
        : null,
    );
  const range = {
    type: "range",
    min: 0,
    max: STEPS,
    disabled: !span[mode],
    "aria-label": "Time",
    "aria-valuetext": time ? moment(time) : "now",
    oninput: slide,
    value:
      time && span[mode]
        ? Math.round((STEPS * (Date.parse(time) - first)) / (last - first))
        : STEPS,
  };
  const field = {
    type: "datetime-local",
    step: 1,
    "aria-label": "Date and time",
    // A half-typed date reads as empty, and must not be wiped.
    onchange: ({ target }) => target.validity.badInput || set(new Date(target.value)),
    value: time ? local(time) : "",
  };
  const kinds = [
    h("option", { value: "as_of" }, "True"),
    h("option", { value: "known_at" }, "Believed"),
  ];
  const believed = time && mode === "known_at";
  return h(
    ".slider",
    h(
      "select",
      {
        "aria-label": "Kind of time",
        onchange: ({ target }) => amend({ mode: target.value }),
        value: mode,
      },
      kinds,
    ),
    h("input", { key: "field", ...field }),
    time ? h("button.plain", { onclick: () => set(null) }, "Now") : h("span.quiet", "now"),
    believed &&
      rollBackButton(
        scope,
        "Roll back to this time",
        { to: time },
        `every operation recorded after ${moment(time)}`,
      ),
    h("input", { key: "range", ...range }),
    believed &&
      place().query &&
      h("p.quiet", "A search finds what was true at this time, by all that is known now."),
  );
}
