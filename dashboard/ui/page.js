// Browser behaviour that Streamlit lacks: history, in-app links and "Copy link". It runs once per tab.
if (!window.tunescope) {
  window.tunescope = true;

  // Streamlit may write the address several times for one click. Back should undo the click, so only the first counts.
  let hasActed = false;
  for (const kind of ["pointerdown", "keydown", "input"]) addEventListener(kind, () => (hasActed = true), true);
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => {
    hasActed ? push(...entry) : history.replaceState(...entry);
    hasActed = false;
  };

  // Loading a link would start a new visit, without the uploads. Streamlit follows the history without loading.
  const followAddress = () => dispatchEvent(new PopStateEvent("popstate"));
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a.ts-link");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.pathname !== location.pathname) document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
    hasActed = link.href !== location.href;
    history.pushState({}, "", link.href);
    followAddress();
  });

  // After a restart, the server knows none of the page's download buttons until it has drawn the page again.
  const app = document.querySelector("[data-testid=stApp]");
  new MutationObserver(() => app.dataset.testConnectionState === "CONNECTED" && followAddress()).observe(app, {
    attributeFilter: ["data-test-connection-state"],
  });

  // navigator.clipboard exists only under HTTPS, which a team's server often lacks.
  const copy = () => {
    const share = document.querySelector(".ts-share");
    const address = share.querySelector("code");
    address.textContent = new URL(share.dataset.href, location.href);
    share.classList.add("open");
    getSelection().selectAllChildren(address);
    share.classList.toggle("copied", document.execCommand("copy"));
  };
  // The click may also end an edit, whose link arrives a moment later.
  const copyAgain = new MutationObserver(() => document.querySelector(".ts-share:not(.open)") && copy());
  const close = () => {
    copyAgain.disconnect();
    document.querySelector(".ts-share")?.classList.remove("open");
  };
  addEventListener("click", (event) => {
    if (!event.target.closest?.(".ts-share button")) return;
    copy();
    copyAgain.observe(document.querySelector(".st-key-header"), { childList: true, subtree: true });
  });
  addEventListener("pointerdown", (event) => event.target.closest?.(".ts-share") || close(), true);
  addEventListener("keydown", close, true);
  addEventListener("popstate", close);

  // Streamlit keeps the theme under the path that was loaded, so a reload on another page would lose it.
  const setItem = Storage.prototype.setItem;
  Storage.prototype.setItem = function (key, value) {
    setItem.call(this, key, value);
    const [, suffix] = key.match(/^stActiveTheme-.*(-v\d+)$/) ?? [];
    if (!suffix) return;
    for (const link of document.querySelectorAll(".ts-menu a")) {
      setItem.call(this, `stActiveTheme-${link.pathname}${suffix}`, value);
    }
  };
}
