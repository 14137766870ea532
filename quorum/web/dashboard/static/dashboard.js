// Keeps a page current, and sends its forms without leaving it. Every page also works without this file.
"use strict";

const REDRAW_EVERY = 700; // milliseconds
const FEED_LENGTH = 200;
const byId = (id) => document.getElementById(id);

// What someone is typing

function edited(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((o) => o.defaultSelected), 0);
  return field.value !== field.defaultValue;
}

const holdsTyping = (node) => [...(node.querySelectorAll?.("input, textarea, select") ?? [])].some(edited);

// Redrawing. Nodes are matched by id, or else by their place among their like, and changed where they stand.
// So focus, scrolling and open details survive, and a form with typing in it is never touched or removed.

function keyed(parent) {
  const counts = new Map();
  return new Map([...parent.childNodes].map((node) => {
    const name = node.getAttribute?.("id") || node.nodeName;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return [`${name} ${counts.get(name)}`, node];
  }));
}

function morph(present, wanted) {
  if (present.nodeType !== Node.ELEMENT_NODE) {
    if (present.nodeValue !== wanted.nodeValue) present.nodeValue = wanted.nodeValue;
    return;
  }
  if (present.hasAttribute("data-own")) return;
  if (present.nodeName === "FORM" && (holdsTyping(present) || present.hasAttribute("aria-busy"))) return;
  for (const name of new Set([...present.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === present.getAttribute(name)) continue;
    if (value === null) present.removeAttribute(name);
    else present.setAttribute(name, value);
  }
  const have = keyed(present), want = keyed(wanted);
  for (const [key, node] of have) {
    if (want.has(key)) continue;
    if (holdsTyping(node)) node.classList.add("gone");
    else node.remove();
  }
  let last = null;
  for (const [key, node] of want) {
    const kept = have.get(key);
    if (kept) morph(kept, node);
    // Moving an element resets its scrolling and takes the focus from it, so it is moved only if it must be.
    const misplaced = kept && last?.compareDocumentPosition(kept) & Node.DOCUMENT_POSITION_PRECEDING;
    if (misplaced && kept.contains(document.activeElement)) {
      while (kept.previousSibling !== last) kept.before(kept.nextSibling); // the others go round it
    } else if (!kept || misplaced || (kept.nodeType === Node.TEXT_NODE && kept.previousSibling !== last)) {
      present.insertBefore(kept ?? node, last ? last.nextSibling : present.firstChild);
    }
    last = kept ?? node;
  }
}

let drawings = 0;

async function redraw(whole) {
  const mine = ++drawings;
  const response = await fetch(whole ? location.href : `/frame?section=${document.body.dataset.section}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (mine !== drawings || !response.ok) return;
  morph(byId("side"), page.getElementById("side"));
  if (whole) {
    morph(byId("main"), page.getElementById("main"));
    document.title = page.title;
  }
}

let due = false, redrawing = false;

async function redrawSoon() {
  due = true;
  if (redrawing) return;
  redrawing = true;
  while (due) {
    due = false;
    await redraw("live" in document.body.dataset).catch(() => {}); // the feed tells of a lost connection
    await new Promise((done) => setTimeout(done, REDRAW_EVERY));
  }
  redrawing = false;
}

// The feed

let place = document.body.dataset.head, source = null, retry = null;

function listen() {
  source?.close();
  clearTimeout(retry);
  // A browser has six connections to a server, so a tab that is out of sight gives its one back.
  if (document.hidden) return;
  source = new EventSource(`/feed?after=${encodeURIComponent(place)}`);
  source.onopen = () => {
    if (!byId("offline").hidden) redrawSoon();
    byId("offline").hidden = true;
  };
  source.onmessage = (message) => {
    place = message.lastEventId;
    const feed = byId("feed"), { html } = JSON.parse(message.data);
    if (feed && html) {
      feed.insertAdjacentHTML("afterbegin", html.trim());
      feed.children[FEED_LENGTH]?.remove();
    }
    redrawSoon();
  };
  source.onerror = () => {
    const refused = source.readyState === EventSource.CLOSED; // otherwise the browser tries again by itself
    show(byId("offline"), refused ? "Not connected. You may need to log in again." : "Connection lost. Trying again…");
    if (refused) retry = setTimeout(listen, 5000);
  };
}

// Forms

function show(element, text) {
  element.textContent = text;
  element.hidden = !text;
}

let fading = null;

function say(text) {
  show(byId("said"), text);
  clearTimeout(fading);
  fading = setTimeout(() => show(byId("said"), ""), 6000);
}

async function send(form, body) {
  const outcome = form.querySelector(".outcome");
  const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "application/json" } });
  const done = await response.json();
  outcome.classList.toggle("once", response.ok);
  if (!response.ok) return show(outcome, done.cause);
  // A reply can take a while, and what was typed meanwhile is the next message.
  const typedSince = [...form.querySelectorAll("textarea")].some((field) => field.value !== body.get(field.name).replaceAll("\r\n", "\n"));
  if (!typedSince) form.reset();
  form.removeAttribute("aria-busy");
  show(outcome, done.once && `${done.said}\n${done.once}`);
  if (done.stay || done.go === location.pathname + location.search) {
    await redraw(!done.stay || "live" in document.body.dataset);
    return say(done.once ? "" : done.said);
  }
  sessionStorage.setItem("said", done.said);
  location.assign(done.go);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  form.setAttribute("aria-busy", "true");
  await send(form, body).catch(() => show(form.querySelector(".outcome"), "Quorum did not answer. Is it still running?"));
  form.removeAttribute("aria-busy");
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.nodeName === "TEXTAREA") {
    event.target.form.querySelector("button")?.click();
  }
});

document.addEventListener("visibilitychange", listen);
listen();
say(sessionStorage.getItem("said") ?? "");
sessionStorage.removeItem("said");
