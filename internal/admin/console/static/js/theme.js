// The switch between the system's theme, light and dark.
import { h, part } from "./dom.js";

const key = "busway-theme";
const choice = h("select", { "aria-label": "Theme", class: "quiet" },
  h("option", { value: "system" }, "System theme"), h("option", { value: "light" }, "Light"), h("option", { value: "dark" }, "Dark"));

const apply = () => (document.documentElement.dataset.theme = choice.value);

choice.addEventListener("change", apply);
try {
  choice.value = localStorage.getItem(key) ?? "system";
  choice.addEventListener("change", () => localStorage.setItem(key, choice.value));
} catch {
  // Where storage is switched off, the choice lasts as long as the tab.
}
apply();

part(".top").append(choice);
