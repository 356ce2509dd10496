// What every page shares: the theme, data loading, and the state that survives a reload.
"use strict";

const claimbook = (() => {
  const documentElement = document.documentElement;
  const dataPromises = new Map();
  const RELOAD_STATE_KEY = "claimbook-reload-state", THEME_KEY = "claimbook-theme";
  const ACTIVITY_RELOAD_MS = 5000;

  /** Call `action`, and return null if it throws: some browsers deny storage to a `file:` page. */
  function accessStorage(action) {
    try {
      return action();
    } catch {
      return null;
    }
  }

  /** Return a promise of the data in the script at `path`. A `file:` page cannot fetch, but can load a script. */
  function loadData(path) {
    if (!dataPromises.has(path)) {
      const script = createElement("script", { src: documentElement.dataset.root + path });
      dataPromises.set(path, new Promise((resolve, reject) => {
        script.resolve = resolve;
        script.onload = () => script.remove();
        script.onerror = () => {
          dataPromises.delete(path);
          reject(new Error(`${path} could not be loaded.`));
        };
      }));
      document.head.append(script);
    }
    return dataPromises.get(path);
  }

  const receiveData = (data) => document.currentScript.resolve(data);

  /** Remove case and accents from `text`, as the search index does. */
  const foldText = (text) => text.toLowerCase().replace(/[^\0-\x7f]+/g, (characters) =>
    characters.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replaceAll("ς", "σ"));

  const formatInteger = (value) => (value < 10000 ? String(value) : value.toLocaleString("en-US"));

  /** Return the canonical lower-case id for `text`, such as `note-002#c2` for "Note 2 C2", or null if it is no id. */
  function parseId(text) {
    const match = /^([a-z]+)[-_\s]*0*(\d+)(?:\s*#?\s*([a-z])0*(\d+[a-z]?))?$/.exec(text.trim().toLowerCase());
    return match && `${match[1]}-${match[2].padStart(3, "0")}${match[3] ? `#${match[3]}${match[4]}` : ""}`;
  }

  function createElement(tagName, properties, ...children) {
    const element = Object.assign(document.createElement(tagName), properties);
    element.append(...children);
    return element;
  }

  function toggleTheme() {
    const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    documentElement.dataset.theme = (documentElement.dataset.theme ?? systemTheme) === "dark" ? "light" : "dark";
    accessStorage(() => localStorage.setItem(THEME_KEY, documentElement.dataset.theme));
  }

  function saveReloadState() {
    const inputs = [...document.querySelectorAll("input[type=search]")];
    const state = {
      url: location.href,
      scrollY,
      query: document.querySelector(".search input")?.value ?? "",
      focusIndex: inputs.indexOf(document.activeElement),
      openDetails: [...document.querySelectorAll("details")].map((details) => details.open),
    };
    accessStorage(() => sessionStorage.setItem(RELOAD_STATE_KEY, JSON.stringify(state)));
  }

  function readReloadState() {
    const state = accessStorage(() => JSON.parse(sessionStorage.getItem(RELOAD_STATE_KEY)));
    const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
    return isReload && state?.url === location.href ? state : null;
  }

  /** After a reload, scroll to the previous position. A script that changes the page's height calls this again. */
  function restoreScroll() {
    if (reloadState) scrollTo(0, reloadState.scrollY);
  }

  function restoreReloadState() {
    document.querySelectorAll("details").forEach((details, index) => (details.open ||= reloadState.openDetails[index]));
    document.querySelectorAll("input[type=search]")[reloadState.focusIndex]?.focus({ preventScroll: true });
    const searchInput = document.querySelector(".search input");
    if (searchInput && reloadState.query) {
      searchInput.value = reloadState.query;
      searchInput.dispatchEvent(new Event("input"));
    }
    restoreScroll();
  }

  /** While `claimbook build` runs checks, reload a page that marks one, unless the reader is using it. */
  function reloadDuringActivity() {
    const isInUse = () => document.querySelector("dialog[open], input:focus") || !getSelection().isCollapsed;
    if (document.querySelector(".activity")) setInterval(() => document.hidden || isInUse() || location.reload(), ACTIVITY_RELOAD_MS);
  }

  const reloadState = readReloadState();
  const savedTheme = accessStorage(() => localStorage.getItem(THEME_KEY));
  if (savedTheme) documentElement.dataset.theme = savedTheme;
  documentElement.classList.add("js");

  addEventListener("beforeunload", saveReloadState);
  addEventListener("DOMContentLoaded", () => {
    for (const button of document.querySelectorAll(".theme")) button.addEventListener("click", toggleTheme);
    if (reloadState) restoreReloadState();
    reloadDuringActivity();
  });

  return { root: documentElement.dataset.root, loadData, receiveData, foldText, formatInteger, parseId, createElement, restoreScroll };
})();
