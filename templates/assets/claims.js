// Filter and sort the claims, with the state in the URL. The data loads only once the form is used.
"use strict";

(() => {
  const { loadData, foldText, createElement, formatInteger, parseId, restoreScroll, root } = claimbook;
  const form = document.querySelector(".filters"), tableBody = document.querySelector("table.claims tbody");
  if (!form || !tableBody) return form?.remove();
  const pager = document.getElementById("page.pager"), status = form.querySelector("output");
  const checkboxes = [...form.elements.verdict];
  const unfiltered = { rows: [...tableBody.children], pager: [...pager.children] };
  const PAGE_SIZE = 100;
  const VERDICT_ORDER = ["fails", "partial", "error", "stale", "inconclusive", "holds", "unchecked"];
  const STRENGTH_PATTERNS = [/(?<!not )\bstrong\b/i, /\bmoderate\b/i, /\bweak\b/i, /\S/];
  const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#34;": '"', "&#39;": "'" };
  const PREDICATES = {
    strong: (claim) => STRENGTH_PATTERNS[0].test(claim.strength),
    overrated: (claim) => claim.isOverrated,
    risk: (claim) => claim.isAtRisk,
    doubtful: (claim) => claim.isDoubtful,
    own: (claim) => !claim.id.includes("#"),
    read: (claim) => claim.id.includes("#"),
  };
  const SORT_KEYS = {
    id: (claim) => claim.id.replace(/\d+/g, (digits) => digits.padStart(16, "0")),
    verdict: (claim) => VERDICT_ORDER.indexOf(claim.verdict),
    strength: (claim) => (STRENGTH_PATTERNS.findIndex((pattern) => pattern.test(claim.strength)) + 5) % 5,
  };
  let claimsPromise, isLoaded, pageNumber = 1, latestRequest = 0;

  async function loadClaims() {
    const shards = await Promise.all(Array.from({ length: form.dataset.pages }, (_, index) => loadData(`claims/data-${index + 1}.js`)));
    isLoaded = true;
    return shards.flat().map(([id, verdict, isAtRisk, text, strength, support, verdictCell, isOverrated, basis, isDoubtful]) => ({
      id, verdict, isAtRisk, text, strength, support, isOverrated, basis, isDoubtful,
      verdictCell: verdictCell || '<span class="verdict unchecked">unchecked</span>',
    }));
  }

  /** Return the text that the row of `claim` shows, folded. */
  function getVisibleText(claim) {
    claim.visibleText ??= foldText([claim.id, claim.text, claim.strength, claim.support, claim.verdictCell].join(" ")
      .replace(/<\/?(?:p|li|ul)\b[^>]*>/g, " ").replace(/<[^>]*>/g, "").replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity));
    return claim.visibleText;
  }

  /** The cells are HTML from claimbook, in which the author's text is already escaped. */
  function renderRow(claim) {
    const [entryId, anchor] = claim.id.split("#");
    return `<tr${claim.isOverrated ? ' class="overrated"' : ""}>
      <th scope="row"><a href="${root}entries/${entryId}.html${anchor ? `#${anchor}` : ""}">${claim.id}</a></th>
      <td>${claim.text}</td><td><b>${claim.strength}</b> ${claim.support}</td><td>${claim.verdictCell}</td></tr>`;
  }

  function readForm() {
    const { q, only, basis, sort } = form.elements;
    const verdict = checkboxes.filter((checkbox) => checkbox.checked).map((checkbox) => checkbox.value).join(",");
    const state = { q: q.value.trim(), verdict, only: only.value, basis: basis.value, sort: sort.value, page: pageNumber > 1 ? pageNumber : "" };
    return Object.fromEntries(Object.entries(state).filter(([, value]) => value));
  }

  function readUrl() {
    const parameters = new URLSearchParams(location.search), verdicts = parameters.getAll("verdict").join(",").split(",");
    form.elements.q.value = parameters.get("q") ?? "";
    for (const select of form.querySelectorAll("select")) {
      select.selectedIndex = Math.max(0, [...select.options].findIndex((option) => option.value === parameters.get(select.name)));
    }
    for (const checkbox of checkboxes) checkbox.checked = verdicts.includes(checkbox.value);
    pageNumber = Math.max(1, Number.parseInt(parameters.get("page"), 10) || 1);
  }

  /** Return a predicate for `query`. Each word must be visible in the row; an id matches in any spelling. */
  function compileQuery(query, claims) {
    const kinds = new Set(claims.map((claim) => claim.id.slice(0, claim.id.indexOf("-")).toLowerCase()));
    const joinId = (text, kind, number, row = "") => (kinds.has(kind) ? `${kind}-${number}${row && `#${row}`}` : text);
    const words = foldText(query).replace(/\b([a-z]+)\s+(\d+)(?:[\s#]+([a-z]\d+[a-z]?))?(?!\S)/g, joinId).split(/\s+/).filter(Boolean);
    const predicates = words.map((word) => {
      const id = parseId(word);
      if (!id || !kinds.has(id.split("-")[0])) return (text) => text.includes(word);
      const pattern = new RegExp(`(?<![\\w-])${id}(?!\\d)`);
      return (text) => pattern.test(text);
    });
    return (claim) => predicates.every((predicate) => predicate(getVisibleText(claim)));
  }

  function sortClaims(claims, sortName) {
    if (!sortName) return claims;
    const keyedClaims = claims.map((claim) => [SORT_KEYS[sortName](claim), claim]);
    return keyedClaims.sort(([first], [second]) => (first > second) - (first < second)).map(([, claim]) => claim);
  }

  function createPageButton(label, targetNumber, isEnabled) {
    const onclick = async () => {
      pageNumber = targetNumber;
      await updateTable();
      form.scrollIntoView();
      form.elements.q.focus({ preventScroll: true });
    };
    return createElement("button", { type: "button", disabled: !isEnabled, onclick }, label);
  }

  function renderClaims(claims) {
    const pageCount = Math.ceil(claims.length / PAGE_SIZE);
    pageNumber = Math.max(1, Math.min(pageNumber, pageCount));
    tableBody.innerHTML = claims.slice((pageNumber - 1) * PAGE_SIZE, pageNumber * PAGE_SIZE).map(renderRow).join("");
    pager.replaceChildren(pageCount > 1
      ? createElement("nav", { className: "pager", ariaLabel: "Pages" }, createPageButton("Previous", pageNumber - 1, pageNumber > 1),
        createElement("span", {}, `Page ${pageNumber} of ${formatInteger(pageCount)}`), createPageButton("Next", pageNumber + 1, pageNumber < pageCount))
      : pageCount ? "" : createElement("p", { className: "empty" }, "No claim matches."));
  }

  function renderCounts(counts) {
    for (const checkbox of checkboxes) checkbox.parentElement.querySelector("small").textContent = formatInteger(counts[checkbox.value] ?? 0);
  }

  async function showAllClaims(request) {
    tableBody.replaceChildren(...unfiltered.rows);
    pager.replaceChildren(...unfiltered.pager);
    const counts = await loadData("claims/counts.js"), total = Object.values(counts).reduce((sum, count) => sum + count);
    if (request !== latestRequest) return;
    renderCounts(counts);
    status.value = `${formatInteger(total)} ${total === 1 ? "claim" : "claims"}`;
  }

  async function showMatchingClaims(request, { q = "", verdict, only, basis, sort }) {
    if (!isLoaded) status.value = "Loading…";
    const claims = await (claimsPromise ??= loadClaims());
    if (request !== latestRequest) return;
    const matchesQuery = compileQuery(q, claims), counts = {};
    const candidates = claims.filter((claim) => (!only || PREDICATES[only](claim)) && (!basis || claim.basis === basis) && matchesQuery(claim));
    // Each verdict's count is the number of rows that selecting it would show, given the other filters.
    for (const claim of candidates) counts[claim.verdict] = (counts[claim.verdict] ?? 0) + 1;
    const matches = candidates.filter((claim) => !verdict || verdict.includes(claim.verdict));
    renderCounts(counts);
    renderClaims(sortClaims(matches, sort));
    status.value = `${formatInteger(matches.length)} of ${formatInteger(claims.length)}`;
  }

  async function updateTable() {
    const request = ++latestRequest, state = readForm(), query = new URLSearchParams(state).toString().replaceAll("%2C", ",");
    if (query || location.search) history.replaceState(null, "", query ? `?${query}` : location.pathname);
    try {
      await (query ? showMatchingClaims(request, state) : showAllClaims(request));
    } catch (error) {
      claimsPromise = null;
      status.value = error.message;
    }
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    pageNumber = 1;
    updateTable();
  });
  form.addEventListener("focusin", () => (claimsPromise ??= loadClaims()).catch(() => (claimsPromise = null)), { once: true });
  readUrl();
  updateTable().then(restoreScroll);
})();
