/** Holds the 3D view. three.js is loaded late, so STOP works before it has arrived, or if it cannot run. */

/** @import { Model, Values } from "./api" */
import { make } from "./dom.js";

export class ModelPanel {
  /** @type {import("./stage.js").Stage | null} */ #stage = null;
  /** @type {Promise<Model> | null} */ #model = null;
  /** @type {[Values, Values] | null} */ #poses = null;
  #body;

  /** @param {HTMLElement} panel */
  constructor(panel) {
    this.#body = /** @type {HTMLElement} */ (panel.querySelector(".body"));
  }

  /** Does nothing once the model has come. @param {() => Promise<Model>} fetchModel */
  async open(fetchModel) {
    if (this.#model) return;
    this.#model = fetchModel();
    this.#model.catch(() => {
      this.#model = null; // the connection may come back
    });
    try {
      const [model, { Stage }] = await Promise.all([this.#model, import("./stage.js")]);
      this.#stage = new Stage(this.#body, model);
      if (this.#poses) this.#stage.pose(...this.#poses);
    } catch (error) {
      this.#body.replaceChildren(make("p", {}, `No 3D view: ${error instanceof Error ? error.message : error}`));
    }
  }

  /** @param {Values} solid @param {Values} ghost */
  pose(solid, ghost) {
    this.#poses = [solid, ghost];
    this.#stage?.pose(solid, ghost);
  }
}
