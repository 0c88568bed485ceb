// Refreshes a page in place, and lets Enter start a search. The pages are whole without this script.
"use strict";

const PATIENCE_MILLISECONDS = 20000;

async function refresh() {
  let isStale = false;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    if (reply.redirected) return location.reload(); // the login has expired
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const [old, fresh] = [document, page].map((one) => one.querySelector("main"));
    if (!fresh) throw new Error("This is not our page, but an error of a proxy.");
    // Somebody who is copying a number must not lose it.
    if (getSelection().isCollapsed || !old.contains(getSelection().anchorNode) || !fresh.dataset.refresh) {
      const scrolled = [...old.querySelectorAll(".scroll")].map((one) => one.scrollLeft);
      old.replaceWith(fresh);
      fresh.querySelectorAll(".scroll").forEach((one, place) => (one.scrollLeft = scrolled[place] ?? 0));
      document.title = page.title;
    }
  } catch {
    isStale = true;
  }
  document.getElementById("stale").hidden = !isStale;
  schedule();
}

function schedule() {
  const seconds = document.querySelector("main").dataset.refresh;
  if (seconds) setTimeout(refresh, 1000 * seconds);
}

document.addEventListener("keydown", (event) => {
  // With a Chinese input method, Enter first confirms the characters.
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.target.matches("textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

schedule();
