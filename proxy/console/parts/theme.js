// Light or dark, as the system has it until the user chooses.

import { h } from "../dom.js";

const KEY = "rhumb-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

/** @param {string | null} theme */
function apply(theme) {
  document.documentElement.style.colorScheme = theme ?? "";
}

export function themeButton() {
  const toggle = () => {
    const systems = system.matches ? "dark" : "light";
    const theme = (localStorage.getItem(KEY) ?? systems) === "dark" ? "light" : "dark";
    if (theme === systems) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, theme);
    apply(localStorage.getItem(KEY));
  };
  const label = "Switch between light and dark";
  return h(
    "button",
    { class: "quiet", onclick: toggle, "aria-label": label, title: label },
    h("i", { class: "half-moon" }),
  );
}

apply(localStorage.getItem(KEY));
