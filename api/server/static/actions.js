// Buttons that wait for their work, and the commands, dialogs and toasts behind them.

import { pageIdentity } from "./address.js";
import { post } from "./api.js";
import { h, show } from "./dom.js";
import { redraw, refresh } from "./requests.js";

const COMMAND_SECONDS = 45;
const TOAST_SECONDS = 15;
const underWay = new Set();
let note = null;

// `id` names the work. Until it is done the button says so and does nothing, but keeps the focus.
export function button(selector, id, label, work) {
  const key = JSON.stringify(id);
  const busy = underWay.has(key) && "true";
  async function onclick(event) {
    // After quick work, the second half of a double click would land on whatever has moved here.
    if (underWay.has(key) || event.detail > 1) return;
    underWay.add(key);
    redraw();
    try {
      await work();
    } catch (error) {
      toast(error.message);
    }
    underWay.delete(key);
    redraw();
  }
  return h(
    `button${selector}`,
    { type: "button", onclick, "aria-disabled": busy, "aria-busy": busy },
    label,
  );
}

export function toast(text, undo) {
  note = { text, undo, page: pageIdentity(), until: Date.now() + 1000 * TOAST_SECONDS };
  redraw();
}

export function toastContent() {
  if (note?.page !== pageIdentity() || Date.now() > note.until) note = null;
  return (
    note && [note.text, note.undo && button(".plain", ["toast", note.until], "Undo", note.undo)]
  );
}

export const undo = (scope, operation_id) => command("v1/undo", scope, { operation_id }, "Undone.");

// The scope is fixed when the command is given, so its toast cannot act on another.
export async function command(path, { tenant, user }, fields, told) {
  // In a rollback, `agent` would select whose operations to undo.
  const body = { [path === "v1/rollback" ? "by" : "agent"]: "console", ...fields, tenant, user };
  try {
    const { operation } = await post(path, body, { seconds: COMMAND_SECONDS });
    if (path === "v1/erase") {
      const nobody = fields.everything && !operation.changes.length;
      toast(nobody ? `No such user in ${tenant}: “${user}”. Nothing was erased.` : told);
    } else if (path === "v1/forget" && !operation.changes.length) toast("It is forgotten already.");
    else toast(told, () => undo({ tenant, user }, operation.id));
  } catch (error) {
    const unknown = error.unanswered || error.status >= 500;
    toast(unknown ? "No answer came, so the outcome is unknown. See Operations." : error.message);
  }
  refresh();
}

// Resolves to whether the action was confirmed. With `typed`, that text must be entered first.
export function ask({ title, body, action, danger, typed }) {
  const dialog = document.createElement("dialog");
  dialog.ariaLabel = title;
  function draw(entered) {
    const onsubmit = (event) => {
      event.preventDefault();
      dialog.close("yes");
    };
    const field = h("input", {
      autofocus: true,
      oninput: (event) => draw(event.target.value.trim()),
    });
    const cancel = {
      type: "button",
      autofocus: danger && !typed,
      onclick: (event) => event.detail > 1 || dialog.close(),
    };
    const confirm = {
      disabled: Boolean(typed) && entered !== typed,
      autofocus: !danger,
      onclick: (event) => event.detail < 2,
    };
    show(
      dialog,
      h(
        "form",
        { onsubmit },
        h("h2", title),
        h(".dialog-body", { tabindex: 0 }, body),
        typed && h("label.field", `Type “${typed}” to confirm`, field),
        h(
          ".actions",
          h("button", cancel, "Cancel"),
          h(`button.${danger ? "danger" : "primary"}`, confirm, action),
        ),
      ),
    );
  }
  draw("");
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export function dismiss() {
  document.querySelector("dialog")?.close();
  note = null;
}
