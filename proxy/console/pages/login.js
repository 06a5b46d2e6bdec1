import { explanation, post } from "../api.js";
import { h, patch } from "../dom.js";
import { notice } from "../parts/notices.js";

/** @param {(session: Session) => void} enter @param {string} [trouble] */
export function loginPage(enter, trouble) {
  const user = h("input", { name: "user", autocomplete: "username", autocapitalize: "none", required: true });
  const password = h("input", { name: "password", type: "password", autocomplete: "current-password" });
  const output = h("div", {}, trouble && notice("warn", trouble));
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    post("login", { user: user.value.trim(), password: password.value }).then(enter, (error) => {
      patch(output, notice("bad", explanation(error)));
      password.select();
    });
  };
  const form = h(
    "form",
    { class: "card stack", method: "post", onsubmit },
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Rhumb"),
    h("label", {}, "User", user),
    h("label", {}, "Password", password),
    output,
    h("button", { class: "primary" }, "Log in"),
    h("p", { class: "muted" }, "Use a user with ", h("code", {}, "admin = true"), " in the rules file."),
  );
  return h("main", { class: "login" }, form);
}
