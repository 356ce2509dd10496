// Uses the showcase's site in a frame 320 pixels wide, and prints one line of JSON with what it observed.
"use strict";

const frame = Object.assign(document.createElement("iframe"), { width: 320, height: 568, frameBorder: 0 });
const observations = { errors: [], overflowingPages: [] };
const select = (selector) => frame.contentDocument.querySelector(selector);
const getTexts = (selector) => [...frame.contentDocument.querySelectorAll(selector)].map((element) => element.textContent);

async function waitUntil(condition) {
  const deadline = Date.now() + 20000;
  while (!condition()) {
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}

async function openPage(path) {
  await new Promise((resolve) => Object.assign(frame, { onload: resolve, src: `site/${path}` }));
  frame.contentWindow.addEventListener("error", (event) => observations.errors.push(event.message));
  const { scrollWidth, clientWidth } = frame.contentDocument.documentElement;
  if (scrollWidth > clientWidth) observations.overflowingPages.push(path);
}

function typeText(selector, value) {
  Object.assign(select(selector), { value }).dispatchEvent(new Event("input", { bubbles: true }));
}

async function runScenario() {
  document.body.append(frame);
  for (const path of ["index", "code/coins", "lists/graph", "404"]) await openPage(`${path}.html`);
  observations.firstResults = [];
  for (const query of ["note 1 c2", '"buffet cost"', "shrodinger", "贝叶斯"]) {
    select(".results [role=listbox]").replaceChildren();
    typeText(".search input", query);
    await waitUntil(() => select(".result-id"));
    observations.firstResults.push(select(".result-id").textContent);
  }
  await openPage("claims/index.html");
  typeText("[name=q]", "fails");
  await waitUntil(() => / of /.test(select("output").value));
  observations.filteredClaims = getTexts("tbody th");
  await openPage("entries/NOTE-001.html");
  select(".quote.off").click();
  observations.isPopoverOpen = select(".quote.off + .value").matches(":popover-open");
  await openPage("checks/tosses.fair.html");
  observations.scrollHints = getTexts(".scroll-hint");
  select(".zoom-button").click();
  observations.viewerWidth = select(".viewer[open] img").offsetWidth;
  frame.src = "site/entries/THEORY-tmpab12c.html#scope";
  await waitUntil(() => frame.contentWindow.location.href.endsWith("THEORY-001.html#scope"));
}

runScenario()
  .catch((error) => observations.errors.push(String(error)))
  .then(() => dump(`observations ${JSON.stringify(observations)}\n`));
