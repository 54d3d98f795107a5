// Keeps the parts of a page that are marked data-live fresh. Everything else
// works without a script.
"use strict";

const period = 2000;
const patience = 10000;

let pressing = false;
addEventListener("pointerdown", () => { pressing = true; });
for (const end of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(end, () => { pressing = false; });
}

// A part must not change under a person who is pressing, typing, waiting or selecting in it.
function inUse(part) {
  const selection = getSelection();
  return pressing || part.querySelector(":focus-visible, [aria-busy]") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode));
}

async function refresh() {
  const response = await fetch(location.href, {
    headers: { "Icsdqn-Live": "1" },
    signal: AbortSignal.timeout(patience),
  });
  if (response.status === 401) {
    location.reload();
  }
  if (!response.ok) {
    throw new Error(response.statusText);
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next && !next.isEqualNode(part) && !inUse(part)) {
      part.replaceWith(next);
    }
  }
}

async function keepFresh() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepFresh, period);
}

if (document.querySelector("main [data-live]")) {
  setTimeout(keepFresh, period);
}

// A change can take seconds, and must not be sent twice.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) {
    event.preventDefault();
  } else if (form.method === "post") {
    form.ariaBusy = "true";
  }
});
addEventListener("pageshow", () => {
  for (const form of document.forms) {
    form.ariaBusy = null;
  }
});
