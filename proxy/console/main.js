// The frame around the pages: the login, the way between them, and their refresh.

import { CHANGED, LOGGED_OUT, Refusal, explanation, get, post } from "./api.js";
import { h, patch } from "./dom.js";
import { jobsPage } from "./pages/jobs/list.js";
import { loginPage } from "./pages/login.js";
import { overviewPage } from "./pages/overview.js";
import { rulesPage } from "./pages/rules.js";
import { statementsPage } from "./pages/statements.js";
import { attempt, notice } from "./parts/notices.js";
import { themeButton } from "./parts/theme.js";

const REFRESH_MS = 2000;

/** @type {Record<string, (session: Session, query: URLSearchParams) => Page>} */
const PAGES = { Overview: overviewPage, Statements: statementsPage, Rules: rulesPage, Jobs: jobsPage };

/** @type {Session | undefined} */
let session;
/** Ends the refresh of the page that is shown. */
let leave = new AbortController();

/** @param {string} [trouble] */
function showLogin(trouble) {
  leave.abort();
  session = undefined;
  document.title = "Log in · Rhumb";
  document.body.replaceChildren(loginPage(enter, trouble));
  document.querySelector("input")?.focus();
}

/** @param {Session} admitted */
function enter(admitted) {
  session = admitted;
  show();
}

function show() {
  if (!session) return;
  const [path, query] = location.hash.slice(1).split("?");
  const name = Object.keys(PAGES).find((name) => name.toLowerCase() === path) ?? "Overview";
  const [page, trouble] = [PAGES[name](session, new URLSearchParams(query)), h("div", { class: "trouble" })];
  const main = h("main", { tabindex: -1, "aria-busy": true }, trouble, page.root);
  leave.abort();
  leave = new AbortController();
  document.title = `${name} · Rhumb`;
  document.body.replaceChildren(banner(session, name), main);
  main.focus({ preventScroll: true });
  follow(page, main, trouble, leave.signal);
}

/** @param {Session} session @param {string} current */
function banner(session, current) {
  /** @param {string} name */
  const link = (name) =>
    h("a", { href: `#${name.toLowerCase()}`, "aria-current": name === current ? "page" : null }, name);
  const logOut = () => attempt(() => post("logout").then(() => showLogin()));
  return h(
    "header",
    { class: "banner" },
    h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Rhumb"),
    h("nav", { "aria-label": "Pages" }, Object.keys(PAGES).map(link)),
    h("span", { class: "who" }, `${session.user} on ${session.listen}`, !session.may_act && " (read-only)"),
    themeButton(),
    h("button", { class: "quiet", onclick: logOut }, "Log out"),
  );
}

/** @param {Page} page @param {HTMLElement} main @param {HTMLElement} trouble @param {AbortSignal} left */
async function follow(page, main, trouble, left) {
  let [isDue, wake] = [true, () => {}];
  const hurry = () => {
    isDue = true;
    wake();
  };
  addEventListener(CHANGED, hurry, { signal: left });
  document.addEventListener("visibilitychange", hurry, { signal: left });
  while (!left.aborted) {
    if (isDue || !document.hidden) {
      isDue = false;
      const failure = await page.load().then(() => "", explanation);
      patch(trouble, failure !== "" && notice("bad", failure, " What is shown may be out of date. Trying again…"));
      main.setAttribute("aria-busy", "false");
    }
    if (isDue) continue;
    await new Promise((resolve) => {
      wake = () => resolve(undefined);
      setTimeout(wake, REFRESH_MS);
    });
  }
}

addEventListener("hashchange", show);
addEventListener(LOGGED_OUT, () => session && showLogin("Your login has ended."));
get("session").then(enter, (error) =>
  showLogin(error instanceof Refusal && error.status === 401 ? "" : explanation(error)),
);
