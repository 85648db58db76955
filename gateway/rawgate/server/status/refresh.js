"use strict";

// A row never changes, so the ones already here are left alone: open, scrolled and selected as they were.
function mergeRows(list, fresh) {
  const wanted = new Set([...fresh.children].map((row) => row.id));
  for (const row of [...list.children]) {
    if (!wanted.has(row.id) && !row.open) row.remove();
  }
  let previous = null;
  for (const row of [...fresh.children]) {
    const shown = document.getElementById(row.id);
    if (!shown && previous) previous.after(row);
    else if (!shown) list.prepend(row);
    previous = shown ?? row;
  }
}

async function refresh() {
  const response = await fetch(`?since=${document.body.dataset.now}`, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-part]")) {
    const fresh = page.getElementById(part.id);
    if (!part.isEqualNode(fresh)) part.replaceWith(fresh);
  }
  for (const list of document.querySelectorAll("[data-rows]")) mergeRows(list, page.getElementById(list.id));
  document.body.dataset.now = page.body.dataset.now;
}

async function keepRefreshing() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepRefreshing, 2000);
}

setTimeout(keepRefreshing, 2000);
