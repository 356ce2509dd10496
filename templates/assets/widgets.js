// The interactive parts of a page: quoted numbers, the contents, graphs, wide tables, figures and the copy button.
"use strict";

(() => {
  const { createElement } = claimbook;
  const POPOVER_MARGIN = 8, POPOVER_CLOSE_DELAY_MS = 200, CONTENTS_OFFSET = 140, ZOOM_FACTOR = 1.5;

  /** The browser opens a quote's popover on a click, a tap or a key. This positions it, and opens it on hover too. */
  function setUpQuote(quote) {
    const popover = quote.popoverTargetElement;
    let closeTimer, isPinned;
    const positionPopover = () => {
      const anchor = quote.getBoundingClientRect();
      Object.assign(popover.style, { position: "absolute", inset: "0 auto auto 0", margin: 0 });
      const maxLeft = document.documentElement.clientWidth - popover.offsetWidth - POPOVER_MARGIN;
      const left = Math.max(POPOVER_MARGIN, Math.min(anchor.left, maxLeft));
      const fitsBelow = anchor.bottom + popover.offsetHeight + POPOVER_MARGIN < innerHeight;
      const top = fitsBelow ? anchor.bottom + 6 : anchor.top - popover.offsetHeight - 6;
      Object.assign(popover.style, { left: `${left + scrollX}px`, top: `${top + scrollY}px` });
    };
    popover.addEventListener("beforetoggle", (event) => {
      if (event.newState === "open") requestAnimationFrame(positionPopover);
      else isPinned = false;
    });
    quote.addEventListener("click", (event) => {
      if (!isPinned && popover.matches(":popover-open")) event.preventDefault();
      isPinned = true;
    });
    for (const element of [quote, popover]) {
      element.addEventListener("pointerenter", (event) => {
        clearTimeout(closeTimer);
        if (event.pointerType === "mouse") popover.togglePopover(true);
      });
      element.addEventListener("pointerleave", (event) => {
        if (event.pointerType !== "mouse") return;
        closeTimer = setTimeout(() => isPinned || popover.togglePopover(false), POPOVER_CLOSE_DELAY_MS);
      });
    }
  }

  /** Mark the link in `contents` to the section that is in view. */
  function setUpContents(contents) {
    const links = [...contents.querySelectorAll("a")];
    const targets = links.map((link) => document.getElementById(decodeURIComponent(link.hash.slice(1))));
    let currentLink;
    const updateCurrentLink = () => {
      currentLink?.removeAttribute("aria-current");
      currentLink = links[targets.findLastIndex((target) => target?.getBoundingClientRect().top < CONTENTS_OFFSET)];
      currentLink?.setAttribute("aria-current", "location");
    };
    addEventListener("scroll", updateCurrentLink, { passive: true });
  }

  /** Highlight the ancestors and descendants of a node on hover, on focus or on a first tap. A second tap opens it. */
  function setUpGraph(graph) {
    const edges = [...graph.querySelectorAll("[data-from]")], nodes = [...graph.querySelectorAll(".slot")];
    const getNodeId = (event) => event.target.closest(".slot")?.dataset.id ?? "";
    let tappedId = "", isTouch = false;
    const traverseEdges = (startId, sourceKey, targetKey) => {
      const reachedIds = new Set([startId]);
      for (const id of reachedIds) {
        for (const edge of edges.filter((candidate) => candidate.dataset[sourceKey] === id)) {
          edge.classList.add("traced");
          reachedIds.add(edge.dataset[targetKey]);
        }
      }
      return reachedIds;
    };
    const tracePaths = (id) => {
      graph.classList.toggle("tracing", Boolean(id));
      for (const edge of edges) edge.classList.remove("traced");
      const reachedIds = new Set(id ? [...traverseEdges(id, "from", "to"), ...traverseEdges(id, "to", "from")] : []);
      for (const node of nodes) node.classList.toggle("traced", reachedIds.has(node.dataset.id));
    };
    graph.addEventListener("pointerover", (event) => (isTouch = event.pointerType === "touch") || tracePaths(getNodeId(event)));
    graph.addEventListener("focusin", (event) => tracePaths(getNodeId(event)));
    for (const type of ["pointerout", "focusout"]) graph.addEventListener(type, () => isTouch || tracePaths(""));
    graph.addEventListener("click", (event) => {
      if (!isTouch || getNodeId(event) === tappedId) return;
      event.preventDefault();
      tracePaths((tappedId = getNodeId(event)));
    });
    if (graph.querySelector(".current")) graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2;
  }

  /** Show a hint above `container` whenever its content is wider than it is. */
  function setUpScrollHint(container) {
    const text = container.matches(".graph") ? "Scroll sideways for the rest →" : "Scroll sideways for more columns →";
    const hint = createElement("p", { className: "scroll-hint", ariaHidden: "true" }, text);
    const updateHint = () => {
      const overflow = container.scrollWidth - container.clientWidth;
      if (overflow <= 1) hint.remove();
      else if (!hint.isConnected) container.before(hint);
      container.classList.toggle("has-more-right", overflow - container.scrollLeft > 1);
    };
    updateHint();
    container.addEventListener("scroll", updateHint, { passive: true });
    addEventListener("resize", updateHint);
  }

  /** Let the keyboard scroll a `block` that a long formula overflows. */
  function setUpFormulaBlock(block) {
    if (block.scrollWidth > block.clientWidth) block.tabIndex = 0;
  }

  /** Open `image` in a full-screen dialog, at no less than its natural size. */
  function openViewer(image) {
    const copy = createElement("img", { src: image.src, alt: image.alt });
    const viewport = createElement("div", { tabIndex: 0, role: "group", ariaLabel: "Figure" }, copy);
    const naturalWidth = Number(image.getAttribute("width")) || image.naturalWidth;
    let width = Math.max(naturalWidth * (image.src.endsWith(".svg") ? 1.25 : 1), image.clientWidth);
    const zoomImage = (factor) => {
      const { scrollLeft, scrollTop, clientWidth, clientHeight } = viewport;
      copy.style.width = `${(width *= factor)}px`;
      viewport.scrollTo((scrollLeft + clientWidth / 2) * factor - clientWidth / 2, (scrollTop + clientHeight / 2) * factor - clientHeight / 2);
    };
    const createButton = (text, ariaLabel, onclick) => createElement("button", { type: "button", ariaLabel, onclick }, text);
    const toolbar = createElement("header", {},
      createButton("−", "Zoom out", () => zoomImage(1 / ZOOM_FACTOR)),
      createButton("+", "Zoom in", () => zoomImage(ZOOM_FACTOR)),
      createButton("Close", "Close", () => dialog.close()));
    const dialog = createElement("dialog", { className: "viewer", ariaLabel: image.alt || "Figure", onclose: () => dialog.remove() }, toolbar, viewport);
    document.body.append(dialog);
    dialog.showModal();
    zoomImage(1);
  }

  function setUpFigure(image) {
    const link = image.closest("a");
    if (link && !link.matches(".plot")) return;
    const handleClick = (event) => {
      event.preventDefault();
      openViewer(image);
    };
    (link ?? image).addEventListener("click", handleClick);
    image.classList.add("zoomable");
    if (link || Number(image.getAttribute("width")) > image.parentElement.clientWidth) {
      (link ?? image).after(createElement("button", { type: "button", className: "zoom-button", onclick: handleClick }, "Enlarge"));
    }
  }

  function setUpCopyButton(button) {
    button.addEventListener("click", async () => {
      const code = button.parentElement.querySelector("code");
      getSelection().selectAllChildren(code);
      const isCopied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
      button.textContent = isCopied ? "Copied" : "Selected";
    });
  }

  const widgets = {
    "button.quote": setUpQuote,
    ".contents": setUpContents,
    ".graph": setUpGraph,
    ".table, .graph": setUpScrollHint,
    ":is(.prose > *, .claim-text, table.claims td, .details dd):has(math)": setUpFormulaBlock,
    "main img[src]": setUpFigure,
    "[data-copy]": setUpCopyButton,
  };
  for (const [selector, setUp] of Object.entries(widgets)) document.querySelectorAll(selector).forEach((element) => setUp(element));
})();
