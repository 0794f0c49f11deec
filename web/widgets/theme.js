// Light or dark: as the system has it, unless the user has chosen.

const system = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();
let choice = "";
let theme = "";

export function isDark() {
  return theme === "dark";
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  changes.addEventListener("change", listener);
}

/** @param {string} chosen "light", "dark", or anything else for the system's */
export function chooseTheme(chosen) {
  const before = theme;
  choice = chosen;
  theme = choice === "dark" || (choice !== "light" && system.matches) ? "dark" : "light";
  if (theme === before) return;
  document.documentElement.dataset.theme = theme;
  changes.dispatchEvent(new Event("change"));
}

system.addEventListener("change", () => chooseTheme(choice));
