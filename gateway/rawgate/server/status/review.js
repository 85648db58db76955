"use strict";

const here = location.origin + location.pathname; // fetch refuses an address that holds a password
const [marking, remarks, note, tool, args] = ["marking", "remarks", "note", "tool", "arguments"].map((id) => document.getElementById(id));
const actions = new Map();
let isSaving = false;
let isSaved = false;

function moveFocus(step) {
  const rows = [...document.querySelectorAll(".row")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

function isCallEdited() {
  return !tool.selectedOptions[0].defaultSelected || args.value !== args.defaultValue;
}

// The calls of an earlier mark stay while the turn stays wrong.
function rightCalls(verdict) {
  if (!isCallEdited()) return verdict === "wrong" ? JSON.parse(marking.dataset.calls) : [];
  return tool.value ? [{ name: tool.value, arguments: args.value }] : [];
}

function setSaving(value) {
  isSaving = value;
  for (const button of marking.querySelectorAll("button")) button.disabled = value;
}

// Gives the reason why it was not saved, or nothing.
async function post(mark) {
  let response;
  try {
    response = await fetch(new URL("review/marks", here), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(mark),
      referrerPolicy: "same-origin",
      signal: AbortSignal.timeout(30000),
    });
  } catch {
    return "The gateway does not answer. Try again.";
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply?.turn === mark.turn) return ""; // a proxy's login page has status 200 too
  return reply?.error?.message ?? `The answer had status ${response.status}, and was not the gateway's.`;
}

async function save(verdict) {
  if (isSaving) return;
  setSaving(true);
  const problem = await post({ turn: marking.dataset.turn, verdict, note: note.value, calls: rightCalls(verdict) });
  marking.querySelector("output").value = problem && `Not saved. ${problem}`;
  isSaved = !problem;
  if (isSaved) location.assign(marking.dataset.then);
  else setSaving(false);
}

function startMarking() {
  actions.set("g", () => save("good")).set("w", () => save("wrong"));
  actions.set("j", () => document.getElementById("next").click());
  actions.set("k", () => document.getElementById("previous").click());
  for (const button of marking.querySelectorAll("button")) button.addEventListener("click", () => save(button.value));

  const typed = new Map(); // for each tool, so that a look at another loses nothing
  let chosen = tool.value;
  tool.addEventListener("change", () => {
    typed.set(chosen, args.value);
    chosen = tool.value;
    args.value = typed.get(chosen) ?? tool.selectedOptions[0].dataset.arguments ?? "";
    args.parentElement.hidden = !chosen;
  });
  addEventListener("beforeunload", (event) => {
    if (!isSaved && (note.value !== note.defaultValue || isCallEdited())) event.preventDefault();
  });
  addEventListener("pageshow", (event) => event.persisted && location.reload()); // or it would show the old mark
  remarks.open = matchMedia("(min-width: 861px)").matches;
  if (document.querySelector(".earlier")) document.getElementById("current").scrollIntoView();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey || event.isComposing) return;
  if (event.target.matches("textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.repeat && marking) return; // a key that is held down would mark turns unread
  actions.get(event.key)?.();
});

if (marking) startMarking();
else actions.set("j", () => moveFocus(1)).set("k", () => moveFocus(-1));
