// The table of views.

/** @import { App } from "../main.js" */
/** @import { Label } from "../model/profile.js" */
/** @import { ZoomKey } from "../model/state.js" */
import { invertedBoxes, topDownBoxes } from "../model/boxes.js";
import { CallersView } from "./callers_view.js";
import { FlameView } from "./flame_view.js";
import { FunctionsView } from "./functions_view.js";
import { SourceView } from "./source_view.js";
import { TotalsView } from "./totals_view.js";
import { TreeView } from "./tree_view.js";
import { TrustView } from "./trust_view.js";

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {string} hint for the footer
 * @property {() => void} show follows the scene; is called after every change of state
 * @property {() => void} focus
 * @property {() => void} [leave]
 * @property {(step: number) => void} [goToMatch] of the search: the next (1), the previous (-1) or the
 *   best (0). Otherwise that becomes the subject.
 * @property {Label} [pointed] the function under the pointer or the cursor
 * @property {Label} [shown] the one that it shows, or is zoomed into
 * @property {ZoomKey[]} [zooms] those of the state that it follows
 * @property {boolean} [isLost] one of them leads nowhere
 * @property {Record<string, () => void>} [keys]
 *
 * @typedef {object} ViewKind
 * @property {string} key in the state
 * @property {string} title
 * @property {"slice" | "subject" | "profile"} shows a view is not made for an empty one
 * @property {(app: App) => View} make
 */

/** @type {ViewKind[]} */
export const VIEWS = [
  {
    key: "",
    title: "Flame graph",
    shows: "slice",
    make: (app) => new FlameView(app, topDownBoxes, "zoom"),
  },
  {
    key: "inverted",
    title: "Inverted",
    shows: "slice",
    make: (app) => new FlameView(app, invertedBoxes, "invertedZoom"),
  },
  { key: "tree", title: "Call tree", shows: "slice", make: (app) => new TreeView(app) },
  { key: "functions", title: "Functions", shows: "slice", make: (app) => new FunctionsView(app) },
  { key: "callers", title: "Callers", shows: "subject", make: (app) => new CallersView(app) },
  { key: "source", title: "Source", shows: "subject", make: (app) => new SourceView(app) },
  { key: "trust", title: "Trust", shows: "profile", make: (app) => new TrustView(app) },
  { key: "totals", title: "Totals", shows: "slice", make: (app) => new TotalsView(app) },
];
