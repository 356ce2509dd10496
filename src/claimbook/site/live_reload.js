// Added to each page by `claimbook serve`: reload when the site changes, and show the server's status in a banner.
// The banner has its own styles, since a site that has never been built has no style sheet.
"use strict";

(async () => {
  const RETRY_DELAY_MS = 500;
  const { siteVersion } = document.currentScript.dataset;
  const banner = Object.assign(document.createElement("div"), { id: "serve.banner", role: "status", hidden: true });
  banner.style.cssText = `position: fixed; inset: auto 0 0; z-index: 10; overflow: auto; max-height: 40vh; padding: 0.6rem 1rem;
    color: #fff; font: 0.875rem/1.45 system-ui, sans-serif; white-space: pre-wrap; overflow-wrap: anywhere`;
  document.body.append(banner);

  function showStatus(error, message) {
    banner.textContent = [error && `This page is out of date. ${error}`, message].filter(Boolean).join("\n");
    banner.style.background = error ? "#a31d16" : "#24549a";
    banner.hidden = !banner.textContent;
  }

  // Only a visible page keeps a request open, since a browser allows few connections to one host.
  for (let statusVersion = "initial", failureCount = 0; ;) {
    const request = document.hidden ? null : fetch(`/.claimbook/status/${statusVersion}`).then((response) => response.json());
    const status = await request?.catch(() => null);
    if (!status) {
      if (request && ++failureCount > 2) showStatus("", "claimbook serve has stopped, so this page is no longer updated.");
      statusVersion = "initial";
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
    } else if (status.site_version !== siteVersion) {
      return location.reload();
    } else {
      [statusVersion, failureCount] = [status.version, 0];
      showStatus(status.error, status.message);
    }
  }
})();
