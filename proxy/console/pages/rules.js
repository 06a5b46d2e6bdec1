import { explanation, get, post } from "../api.js";
import { h, patch } from "../dom.js";
import { counted } from "../format.js";
import { card, codeBox, heading } from "../parts/controls.js";
import { actionButton, answering, notice } from "../parts/notices.js";

/** @param {Session} session @returns {Page} */
export function rulesPage(session) {
  const [file, settings, version] = [
    h("div", { class: "stack" }),
    h("div", { class: "settings" }),
    h("span", { class: "muted" }),
  ];
  const reload = actionButton(session, {
    verb: "Reload now",
    success: "The file is in force.",
    work: () => post("order", { order: "reload" }),
  });
  const beside = h("div", { class: "stack" }, card("The file", reload, file), editBox());
  return {
    root: h(
      "div",
      { class: "stack" },
      heading("Rules"),
      h("div", { class: "pair even" }, card("In force", version, settings), beside),
    ),
    async load() {
      /** @type {RulesInForce} */
      const rules = await get("rules");
      patch(version, `Layout version ${rules.layout_version}. Passwords are left out.`);
      patch(settings, sections(rules.settings));
      patch(file, h("code", { class: "muted" }, rules.path), fileState(rules), findings(rules));
    },
  };
}

/** @param {RulesInForce["settings"]} settings */
function sections(settings) {
  return [...new Set(settings.map(({ section }) => section))].map((name) => {
    const own = settings.filter(({ section }) => section === name);
    return [
      h("h3", {}, `[${name}]`),
      h(
        "dl",
        {},
        own.map(({ key, value }) => [h("dt", {}, key), h("dd", {}, value)]),
      ),
    ];
  });
}

/** @param {RulesInForce} rules */
function fileState({ is_same, faults, differences, reload_fault }) {
  if (faults.length > 0)
    return notice("warn", `The file has ${counted(faults.length, "fault")}, so the old rules stay in force.`);
  const state = is_same
    ? notice("good", "The file matches the rules in force.")
    : notice(
        "warn",
        "The file differs from the rules in force",
        differences.length > 0 ? "." : ", in a password or a detail that is not listed.",
      );
  return [state, reload_fault && notice("bad", explanation(reload_fault))];
}

/** @param {Verdict} verdict */
function findings({ faults, differences }) {
  /** @param {Verdict["differences"][number]} difference */
  const change = ({ section, key, before, after }) => [
    before !== null && h("del", {}, `${section}.${key} = ${before}`),
    after !== null && h("ins", {}, `${section}.${key} = ${after}`),
  ];
  return [
    faults.map(({ line, fault, mend }) =>
      notice("bad", line !== null && h("b", {}, `Line ${line}: `), `${fault}. ${mend}`),
    ),
    differences.length > 0 && h("div", { class: "differences" }, differences.map(change)),
  ];
}

/** @param {CheckedEdit} checked */
function planOf({ plan, no_plan }) {
  if (!plan) return no_plan && notice("warn", "There is no plan. ", explanation(no_plan));
  if (plan.is_empty) return notice("plain", "The layout stays as it is, so no rhumb apply is needed.");
  const refusals = plan.refusals.map(({ cause, mend }) => notice("bad", `${explanation(cause)} ${mend}`));
  return [
    h("h3", {}, refusals.length > 0 ? "rhumb apply would refuse" : "rhumb apply would do"),
    h("pre", {}, plan.text),
    refusals,
  ];
}

function editBox() {
  const text = codeBox("An edited rules file", "Paste a whole rules file here.", 10);
  const output = h("div", { "aria-live": "polite" });
  const onsubmit = answering(output, async () => {
    /** @type {CheckedEdit} */
    const checked = await post("rules/check", { text: text.value });
    return [checked.faults.length === 0 && notice("good", "It is valid."), findings(checked), planOf(checked)];
  });
  const submit = h(
    "div",
    { class: "row" },
    h("button", { class: "primary" }, "Check and plan"),
    h("span", { class: "muted" }, "Nothing is saved or applied."),
  );
  return card("Try an edit", null, h("form", { class: "stack", onsubmit }, text, submit, output));
}
