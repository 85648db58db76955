"use strict";

const REFRESH_MS = 2000;
const HIDDEN_REFRESH_MS = 10000; // the title of a hidden tab still counts the calls that wait
const ARMING_MS = 1000; // a click that was meant for what stood there before must not decide on a call
const SHRINK_MS = 5000; // the age at which a closed card may move other calls
const LINGER_MS = 15000; // the age at which it goes

const here = location.origin + location.pathname; // fetch refuses an address that holds a password
const form = document.querySelector("form");
const main = document.querySelector("main");
const pause = document.getElementById("pause");
const waiting = document.getElementById("waiting");
const armings = new WeakMap(); // each call's timer
let listedAt = document.body.dataset.now; // the time of the rows that are shown
let refreshing = null;
let isPaused = false;

// The calls that wait. Each step has a card, with an article for each of its calls.

function undecided() {
  return [...waiting.querySelectorAll("article:not(.decided)")];
}

function enable(call, isEnabled) {
  for (const button of call.querySelectorAll("button")) button.disabled = !isEnabled;
}

function disarm(call) {
  clearTimeout(armings.get(call));
  enable(call, false);
}

function arm(call) {
  disarm(call);
  armings.set(call, setTimeout(() => enable(call, true), ARMING_MS));
}

function tell(call, words) {
  const output = call.querySelector("output");
  if (output.value !== words) output.value = words;
  output.title = words;
}

function markDecided(call, words) {
  call.classList.add("decided");
  disarm(call);
  tell(call, words);
}

function updateCard(card, page) {
  const isClosed = !page.getElementById(card.id);
  for (const call of card.querySelectorAll("article")) {
    if (isClosed) {
      const verdict = page.getElementById(`closed-${call.id}`);
      markDecided(call, verdict?.textContent ?? "It waits no more. The log says what became of it.");
    } else {
      const verdict = page.querySelector(`#${call.id}.decided output`);
      if (verdict) markDecided(call, verdict.textContent);
    }
  }
  if (isClosed) {
    card.classList.add("closed");
    card.dataset.closedAt = Date.now();
  }
}

// A closed card shrinks and then goes. If that would move other calls, it waits while someone is aiming at them.
function tidyCards() {
  const isInUse = waiting.matches(":hover, :focus-within");
  for (const card of waiting.querySelectorAll(".closed")) {
    const age = Date.now() - card.dataset.closedAt;
    const movesCalls = card.matches(":has(~ :not(.closed))") || (waiting.scrollTop > 0 && undecided().length > 0);
    if (movesCalls && (isInUse || age < SHRINK_MS)) continue;
    if (age < LINGER_MS) card.classList.add("shrunk");
    else card.remove();
  }
}

// A new card goes last. The buttons of a call that is new or has moved sleep for a moment.
function mergeWaiting(page) {
  const top = (call) => call.getBoundingClientRect().top;
  const tops = new Map(undecided().map((call) => [call, top(call)]));
  document.getElementById("waiting-count").textContent = page.getElementById("waiting-count").textContent;
  for (const card of waiting.querySelectorAll(".step:not(.closed)")) updateCard(card, page);
  tidyCards();
  for (const card of page.querySelectorAll("#waiting .step")) {
    if (!document.getElementById(card.id)) waiting.append(card);
  }
  for (const call of undecided()) {
    if (tops.get(call) !== top(call)) arm(call);
  }
}

async function decide(call, approve) {
  markDecided(call, "Sending…");
  let problem = "No answer. Try again.";
  try {
    const response = await fetch(new URL(`approvals/${call.id}`, here), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ approve }),
      referrerPolicy: "same-origin",
      signal: AbortSignal.timeout(10000),
    });
    if (response.ok) return refresh(); // only the gateway knows whether the call went out
    problem = `Not recorded: ${(await response.json()).error.message}`;
  } catch {
    // The gateway gave no answer that can be read.
  }
  if (call.closest(".closed")) return;
  call.classList.remove("decided");
  tell(call, problem);
  arm(call);
  refresh(); // someone else may have been quicker
}

// The rest of the page.

// Replaces only what differs, so that a link keeps its focus while the figures around it change.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  const isAlike = shown.cloneNode().isEqualNode(fresh.cloneNode());
  if (!isAlike || shown.childNodes.length !== fresh.childNodes.length) return shown.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...shown.childNodes].forEach((child, index) => patch(child, children[index]));
}

// Choices are only added, so that the chosen one stays.
function mergeChoices(select, fresh) {
  let previous = null;
  for (const option of [...fresh.options]) {
    const shown = [...select.options].find((other) => other.value === option.value);
    if (!shown) previous.after(new Option(option.text, option.value));
    previous = shown ?? previous.nextElementSibling;
  }
}

// A row never changes, so the gateway only names those that are here already.
function mergeRows(list, fresh) {
  const rows = [...fresh.children].map((row) => document.getElementById(row.id) ?? row);
  const wanted = new Set(rows.filter((row) => row.firstChild));
  for (const row of [...list.children]) {
    if (!wanted.has(row)) row.remove();
  }
  [...wanted].forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index]);
  });
}

// Why all that is below the form must stand still. Empty if it need not.
function whyPaused() {
  const selection = getSelection();
  if (isPaused) return "Paused";
  if (main.querySelector("details[open]")) return "Paused while a row is open";
  if (!selection.isCollapsed && selection.containsNode(main, true)) return "Paused while text is selected";
  if (main.querySelector("a:focus, :focus-visible")) return "Paused while the focus is in the results";
  return "";
}

function showPause() {
  const reason = whyPaused();
  const output = pause.querySelector("output");
  if (output.value !== reason) output.value = reason;
  pause.querySelector("button").textContent = reason ? "Resume" : "Pause";
}

function resume() {
  isPaused = false;
  for (const row of main.querySelectorAll("details[open]")) row.open = false;
  getSelection().removeAllRanges();
  main.querySelector(":focus")?.blur();
  refresh();
}

function merge(page) {
  // A page that shrinks while it is scrolled to its end would move its buttons.
  document.body.style.minHeight = undecided().length ? `${document.body.offsetHeight}px` : "";
  document.title = page.title;
  mergeWaiting(page);
  patch(document.getElementById("totals"), page.getElementById("totals"));
  for (const select of form.querySelectorAll("select")) mergeChoices(select, page.getElementById(select.id));
  showPause();
  if (whyPaused()) return;
  for (const part of main.querySelectorAll("[data-part]")) patch(part, page.getElementById(part.id));
  for (const list of main.querySelectorAll("[data-rows]")) mergeRows(list, page.getElementById(list.id));
  listedAt = page.body.dataset.now;
}

async function fetchPage() {
  const query = new URLSearchParams(location.search);
  query.set("since", listedAt);
  const response = await fetch(`${here}?${query}`, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// One at a time, so that an old answer cannot undo a newer one.
function refresh() {
  refreshing = Promise.allSettled([refreshing]).then(async () => {
    const page = await fetchPage().catch(() => null);
    document.getElementById("stale").hidden = page !== null;
    if (page) merge(page);
  });
  return refreshing;
}

function keepRefreshing() {
  setTimeout(() => refresh().finally(keepRefreshing), document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

waiting.addEventListener("click", (event) => {
  if (event.target.matches("button")) decide(event.target.closest("article"), event.target.value === "approve");
});
pause.querySelector("button").addEventListener("click", (event) => {
  if (event.target.textContent === "Resume") resume();
  else isPaused = true;
  showPause();
});
main.addEventListener("toggle", showPause, { capture: true });
// Back may bring the page out of the browser's memory, as it was left.
addEventListener("pageshow", () => {
  form.reset();
  undecided().forEach(arm);
});
keepRefreshing();
