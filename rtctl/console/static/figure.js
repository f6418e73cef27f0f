/** A model's bodies as three.js objects that can be posed. */

/** @import { Joint, Model, Placed, Shape, Values } from "./api" */
import * as three from "./vendor/three.min.js";

const GHOST = { color: 0x4cc2ff, transparent: true, opacity: 0.3, depthWrite: false };

/** @param {string} text In URL-safe base 64. */
function bytes(text) {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0)).buffer;
}

/** Sizes are halves, and round shapes lie along z. Planes and terrain are left out. @param {Shape} shape @param {Model} model */
function geometry({ kind, size: [x, y, z], mesh }, model) {
  if (kind === "sphere") return new three.SphereGeometry(x, 24, 16);
  if (kind === "ellipsoid") return new three.SphereGeometry(1, 24, 16).scale(x, y, z);
  if (kind === "box") return new three.BoxGeometry(2 * x, 2 * y, 2 * z);
  if (kind === "capsule") return new three.CapsuleGeometry(x, 2 * y, 8, 24).rotateX(Math.PI / 2);
  if (kind === "cylinder") return new three.CylinderGeometry(x, x, 2 * y, 24).rotateX(Math.PI / 2);
  if (mesh === undefined) return null;
  return new three.BufferGeometry()
    .setAttribute("position", new three.BufferAttribute(new Float32Array(bytes(model.meshes[mesh].vertices)), 3))
    .setIndex(new three.BufferAttribute(new Uint32Array(bytes(model.meshes[mesh].faces)), 1));
}

/** @template {three.Object3D} Thing @param {Thing} thing @param {Placed} place */
function placed(thing, { position, turn: [w, x, y, z] }) {
  thing.position.set(...position);
  thing.quaternion.set(x, y, z, w);
  return thing;
}

export class Figure {
  root = new three.Group();
  /** @type {[Joint, three.Group][]} */ #joints = [];

  /** @param {Model} model @param {boolean} isGhost */
  constructor(model, isGhost) {
    /** @type {three.Group[]} */ const frames = [];
    for (const body of model.bodies) {
      let frame = placed(new three.Group(), body);
      (frames[body.parent] ?? this.root).add(frame);
      for (const joint of body.joints) {
        const moved = new three.Group();
        this.#joints.push([joint, moved]);
        frame.add(moved);
        frame = moved;
      }
      frames.push(frame);
      for (const shape of body.shapes) {
        const form = geometry(shape, model);
        const look = isGhost ? GHOST : { color: new three.Color().setRGB(...shape.colour, "srgb") };
        // The offset keeps a ghost that coincides with the body from flickering through it.
        const behind = { polygonOffset: isGhost, polygonOffsetFactor: 2, polygonOffsetUnits: 8 };
        const material = new three.MeshLambertMaterial({ ...look, ...behind, flatShading: shape.kind === "mesh" });
        if (form) frame.add(placed(new three.Mesh(form, material), shape));
      }
    }
  }

  /** @param {Values} positions */
  pose(positions) {
    for (const [joint, moved] of this.#joints) {
      const position = positions[joint.channel];
      if (position == null) continue;
      const [axis, anchor] = [new three.Vector3(...joint.axis), new three.Vector3(...joint.anchor)];
      if (joint.slides) {
        moved.position.copy(axis.multiplyScalar(position - joint.zero));
      } else {
        moved.quaternion.setFromAxisAngle(axis, position - joint.zero);
        moved.position.copy(anchor).sub(anchor.applyQuaternion(moved.quaternion));
      }
    }
  }
}
