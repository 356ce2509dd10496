// Redirect from a former id to its entry. Unlike a meta refresh, this keeps the fragment, such as #C2.
location.replace(document.querySelector("link[rel=canonical]").href + location.search + location.hash);
