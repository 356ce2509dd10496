// The search box and its list of results. search-index.js answers the queries.
"use strict";

(() => {
  const { loadData, createElement, formatInteger, parseId, root } = claimbook;
  const { searchDocuments, tokenizeText, isCompletion } = claimbook.searchIndex;
  const PAGE_SIZE = 10;

  const container = document.querySelector(".search");
  if (!container) return;
  const input = container.querySelector("input");
  const status = createElement("p", { role: "status" });
  const list = createElement("div", { role: "listbox", id: "search.results", ariaLabel: "Results" });
  const moreButton = createElement("button", { type: "button" }, "More results");
  const panel = createElement("div", { className: "results", hidden: true, tabIndex: 0 }, status, list, moreButton);
  let latestRequest = 0, results = null, pendingUpdate = Promise.resolve();

  function highlightWords(text, words) {
    const isMatch = (token) => tokenizeText(token).some((term) => words.some((word) => isCompletion(word, term)));
    const tokens = text.split(/([\u3040-\u30ff\u3400-\u9fff]|(?:(?![\u3040-\u30ff\u3400-\u9fff])[\p{L}\p{N}\p{M}]|(?<=\d)\.(?=\d))+)/u);
    return tokens.map((token) => (isMatch(token) ? createElement("mark", {}, token) : token));
  }

  function createOption([url, id, kind, title, summary, verdict, labels], hit, words) {
    const header = createElement("small", {}, createElement("span", { className: "result-id" }, `${kind} · ${id}`));
    if (verdict) header.append(" ", createElement("span", { className: `verdict ${verdict}` }, verdict));
    if (labels) header.append(` · ${labels}`);
    const link = createElement("a", { href: root + url, role: "option", tabIndex: -1, id: `result.${hit.key}` },
      header, createElement("b", {}, ...highlightWords(title, words)), createElement("span", {}, ...highlightWords(summary, words)));
    // If the match is further down the page, a text fragment makes the browser scroll to it.
    if (hit.term && !link.querySelector("mark") && !tokenizeText(id).includes(hit.term)) {
      if (!link.hash) link.href += `#:~:text=${encodeURIComponent(hit.term)}`;
      header.append(" · mentions ", createElement("mark", {}, hit.term));
    }
    return link;
  }

  async function createOptions(searchResults, offset) {
    const hits = searchResults.hits.slice(offset, offset + PAGE_SIZE);
    const cards = await Promise.all(hits.map((hit) => searchResults.loadChunkValue("cards", hit)));
    return cards.map((card, index) => createOption(card, hits[index], searchResults.words));
  }

  function setExpanded(isExpanded) {
    panel.hidden = !isExpanded;
    input.ariaExpanded = isExpanded;
  }

  function selectOption(link) {
    list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    link?.setAttribute("aria-selected", "true");
    input.setAttribute("aria-activedescendant", link?.id ?? "");
    if (link && link !== list.firstChild) link.scrollIntoView({ block: "nearest" });
    else panel.scrollTop = 0;
  }

  function updateStatus() {
    const { hits, isComplete, corrections } = results;
    const count = `${isComplete ? "" : "At least "}${formatInteger(hits.length)} ${hits.length === 1 ? "result" : "results"}`;
    const correction = corrections.map(([word, term]) => `“${term}” in place of “${word}”`).join(", ");
    status.textContent = hits.length ? count + (correction && `, with ${correction}`) : "Nothing matches this search.";
    moreButton.hidden = isComplete && list.children.length === hits.length;
  }

  async function updateResults() {
    const request = ++latestRequest, isCancelled = () => request !== latestRequest;
    if (!input.value.trim()) return setExpanded(false);
    try {
      const newResults = await searchDocuments(input.value, PAGE_SIZE, isCancelled);
      const options = isCancelled() ? [] : await createOptions(newResults, 0);
      if (isCancelled()) return;
      results = newResults;
      list.replaceChildren(...options);
      updateStatus();
    } catch (error) {
      status.textContent = `Search is not available: ${error.message}`;
      list.replaceChildren();
      moreButton.hidden = true;
    }
    list.hidden = !list.firstChild;
    setExpanded(container.contains(document.activeElement));
    selectOption(list.firstChild);
  }

  async function appendResults() {
    const request = latestRequest, offset = list.children.length, isCancelled = () => request !== latestRequest;
    await results.matchPhrases(offset + PAGE_SIZE, isCancelled);
    const options = await createOptions(results, offset);
    if (isCancelled() || offset !== list.children.length) return;
    const hadFocus = document.activeElement === moreButton;
    list.append(...options);
    updateStatus();
    if (hadFocus && moreButton.hidden) input.focus();
  }

  async function handleKey(event) {
    if (event.key === "Escape") return setExpanded(false);
    if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    await pendingUpdate;
    if (!input.value.trim()) return;
    const selected = list.querySelector("[aria-selected]");
    if (event.key === "Enter") return selected?.click();
    setExpanded(true);
    if (event.key === "ArrowDown" && !selected?.nextSibling && !moreButton.hidden) await appendResults();
    selectOption((event.key === "ArrowDown" ? selected?.nextSibling : selected?.previousSibling) ?? selected);
  }

  /** On the 404 page, search for the last part of the requested URL. */
  function searchForMissingPage() {
    const name = location.pathname.split("/").filter(Boolean).at(-1)?.replace(/\.\w+$/, "") ?? "";
    if (name === "404" || input.value) return;
    input.value = parseId(name) ? name : name.replace(/%\w\w|[-_]/g, " ");
    input.focus();
    pendingUpdate = updateResults();
  }

  Object.assign(input, { role: "combobox", ariaExpanded: false, ariaAutoComplete: "list" });
  input.setAttribute("aria-controls", list.id);
  input.setAttribute("aria-keyshortcuts", "/");
  container.append(panel);
  input.addEventListener("input", () => (pendingUpdate = updateResults()));
  input.addEventListener("focus", () => setExpanded(Boolean(input.value.trim() && status.textContent)));
  input.addEventListener("focus", () => loadData("search/index.js").catch(() => {}), { once: true });
  input.addEventListener("keydown", handleKey);
  moreButton.addEventListener("click", appendResults);
  // A result on the same page only changes the fragment, which would leave the panel over its target.
  list.addEventListener("click", () => setExpanded(false));
  for (const type of ["pointerdown", "focusin"]) addEventListener(type, (event) => container.contains(event.target) || setExpanded(false));
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input, select, textarea");
    if ((event.key === "/" && !isTyping) || (event.key === "k" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      input.focus();
      input.select();
    }
  });
  if (document.body.matches(".not-found")) searchForMissingPage();
})();
