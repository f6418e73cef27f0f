/** Lights, a floor and a camera around the model. It draws only when something has moved. */

/** @import { Model, Values } from "./api" */
import { Figure } from "./figure.js";
import * as three from "./vendor/three.min.js";

const HALF_VIEW = 16; // degrees
const BASE_PULL = 0.4; // an arm swings about its base, so the view leans toward it
const VISIBLE_MOVE = 5e-4;

export class Stage {
  #renderer = new three.WebGLRenderer({ antialias: true, alpha: true });
  #scene = new three.Scene();
  #camera = new three.PerspectiveCamera(2 * HALF_VIEW);
  /** @type {Values} */ #shown = [];
  #reach = 0; // the radius around the camera's target that is in view
  #figures;
  #orbit;

  /** @param {HTMLElement} host @param {Model} model */
  constructor(host, model) {
    this.#figures = [new Figure(model, false), ...(model.ghost ? [new Figure(model, true)] : [])];
    const [sky, sun] = [new three.HemisphereLight(0xffffff, 0x1c2533, 1.3), new three.DirectionalLight(0xffffff, 1.7)];
    sky.position.set(0, 0, 1);
    sun.position.set(2, -1, 3);
    this.#scene.add(sky, sun, ...this.#figures.map((figure) => figure.root));
    this.#camera.up.set(0, 0, 1);
    this.#orbit = new three.OrbitControls(this.#camera, this.#renderer.domElement);
    this.#orbit.addEventListener("change", () => this.#render());
    host.replaceChildren(this.#renderer.domElement);
    new ResizeObserver(() => this.#resize(host.clientWidth, host.clientHeight)).observe(host);
  }

  /** @param {Values} solid @param {Values} ghost */
  pose(solid, ghost) {
    const [all, shown] = [[...solid, ...ghost], this.#shown];
    if (shown.length && all.every((value, at) => Math.abs((value ?? 0) - (shown[at] ?? 0)) < VISIBLE_MOVE)) return;
    this.#shown = all;
    this.#figures[0].pose(solid);
    this.#figures[1]?.pose(ghost);
    if (this.#figures[1]) this.#figures[1].root.visible = !ghost.includes(null);
    const box = new three.Box3().setFromObject(this.#figures[0].root);
    if (!box.isEmpty()) this.#keepInView(box);
    this.#render();
  }

  /** The camera only ever backs away, so a swing does not make it pump. @param {three.Box3} box */
  #keepInView(box) {
    const { center, radius } = box.getBoundingSphere(new three.Sphere());
    if (!this.#reach) this.#frame(center, radius, box.min.z);
    const [target, reach] = [this.#orbit.target, center.distanceTo(this.#orbit.target) + radius];
    if (reach <= this.#reach) return;
    this.#camera.position.lerp(target, 1 - reach / this.#reach);
    this.#reach = reach;
    this.#orbit.update();
  }

  /** @param {three.Vector3} middle @param {number} radius @param {number} bottom */
  #frame(middle, radius, bottom) {
    const center = middle.clone().lerp(new three.Vector3(0, 0, middle.z), BASE_PULL);
    const floor = new three.GridHelper(3 * radius, 12, 0x3a475c, 0x273141).rotateX(Math.PI / 2);
    floor.position.set(center.x, center.y, bottom);
    this.#scene.add(floor);
    this.#reach = 1.15 * radius;
    const distance = this.#reach / Math.sin((HALF_VIEW * Math.PI) / 180);
    this.#camera.position.set(0.55, -1, 0.42).setLength(distance).add(center);
    Object.assign(this.#camera, { near: distance / 20, far: distance * 100 }).updateProjectionMatrix();
    this.#orbit.target.copy(center);
    this.#orbit.update();
  }

  /** @param {number} width @param {number} height */
  #resize(width, height) {
    if (!width || !height) return;
    this.#renderer.setPixelRatio(devicePixelRatio);
    this.#renderer.setSize(width, height);
    Object.assign(this.#camera, { aspect: width / height, zoom: Math.min(1, width / height) }).updateProjectionMatrix();
    this.#render();
  }

  #render() {
    if (this.#shown.length) this.#renderer.render(this.#scene, this.#camera);
  }
}
