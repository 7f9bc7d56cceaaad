// The time slider. It shows what was true at a time, or what was believed then.

import { session } from "./api.js";
import { fill, h, moment } from "./dom.js";

const STEPS = 1000;

export function timeSlider(onChange, onRollBack) {
  let span = {};
  const range = h("input", {
    type: "range",
    min: 0,
    max: STEPS,
    value: STEPS,
    disabled: true,
    "aria-label": "Time",
    oninput: changed,
  });
  const belief = h("option", { value: "known_at" }, "Believed");
  const mode = h(
    "select",
    { "aria-label": "Kind of time", onchange: changed },
    h("option", { value: "as_of" }, "True"),
    belief,
  );
  const shown = h("output");
  const back = h(
    "button.plain",
    { hidden: true, onclick: () => onRollBack(time()) },
    "Roll back to this time",
  );

  function time() {
    if (range.valueAsNumber === STEPS || !span[mode.value]) return null;
    // A Date drops microseconds, which would put the slider's start just before the first memory.
    const [first, last] = [Date.parse(span[mode.value]) + 1, Date.parse(span.now)];
    return new Date(first + ((last - first) * range.valueAsNumber) / STEPS).toISOString();
  }

  function draw() {
    const text = time() ? moment(time()) : "now";
    fill(shown, text);
    range.setAttribute("aria-valuetext", text);
    range.disabled = !span[mode.value];
    back.hidden = !time() || mode.value !== "known_at" || session.read_only;
  }

  function changed() {
    draw();
    onChange();
  }

  draw();
  return {
    element: h(".slider", mode, shown, back, range),
    chosen: () => (time() ? { [mode.value]: time() } : {}),
    setSpan(found) {
      // While it points at the past, its scale stays, or that time would shift.
      if (!time()) span = found;
      draw();
    },
    // A search can look at what was true, but not at what was believed.
    allowBelief(allowed) {
      belief.disabled = !allowed;
      if (!allowed) mode.value = "as_of";
      draw();
    },
  };
}
