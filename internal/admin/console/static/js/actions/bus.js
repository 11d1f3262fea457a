// The actions that every engine takes part in.
import { post } from "../api.js";
import { h } from "../dom.js";
import { getStatus } from "../live.js";
import { confirmAction } from "../ui/confirm.js";
import { facts, field, notice, state } from "../ui/parts.js";

export function reload() {
  confirmAction({
    title: "Reload the bus file", verb: "Reload",
    about: "Every engine reads its bus files again. If one finds a mistake, none changes.",
    async preview() {
      /** @type {Api.Report} */
      const dryRun = await post("reload", { dry_run: true });
      return { ready: dryRun.ok, content: report(dryRun, "Dry run: ") };
    },
    run: async () => report(await post("reload", {})),
  });
}

export function backup() {
  const dir = h("input", { required: true, placeholder: "/var/backups/busway", spellcheck: "false" });
  confirmAction({
    title: "Back up every engine", verb: "Back up",
    about: "Each engine copies its store to a folder on its own machine, while it goes on running.",
    fields: field("Folder, as an absolute path", dir),
    async preview() {
      const { bus, engines } = await getStatus({ active: true });
      const plan = engines.map(({ name, state }) =>
        state === "unreachable" ? { name, error: "It cannot be reached." } : { name, lines: [`${dir.value.replace(/\/+$/, "")}/${bus}/${name}`] });
      return { ready: true, content: report({ ok: true, summary: "the copies would go to these folders.", engines: plan }, "Preview: ") };
    },
    run: async () => report(await post("backup", { dir: dir.value })),
  });
}

/** @type {(report: Api.Report, trial?: string) => Child} */
function report({ ok, summary, engines }, trial) {
  const tone = trial ? "info" : "ok";
  const alike = Map.groupBy(engines ?? [], ({ lines, error }) => JSON.stringify([lines, error])).values();
  return [
    notice(ok ? tone : "bad", trial && h("strong", {}, trial), summary),
    facts([...alike].map((group) => {
      const { lines = [], error } = group[0], text = [error ?? [], lines].flat().join("\n");
      return [group.map(({ name }) => name).join(", "), text && [error && state("bad", "Failed"), h("pre", {}, text)]];
    })),
  ];
}
