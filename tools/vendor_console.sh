#!/usr/bin/env bash
# Copies the releases that package-lock.json pins into the console, minified, with only the parts that it uses.
set -euo pipefail
cd "$(dirname "$0")/frontend"
vendor=../../rtctl/console/static/vendor
three="BoxGeometry, BufferAttribute, BufferGeometry, Box3, CapsuleGeometry, Color, CylinderGeometry, DirectionalLight,
    GridHelper, Group, HemisphereLight, Mesh, MeshLambertMaterial, PerspectiveCamera, Scene, Sphere, SphereGeometry,
    Vector3, WebGLRenderer"

bundle() {
    npx --no -- esbuild --bundle --minify --format=esm --log-level=warning --outfile="$vendor/$1.min.js" <<<"$2"
    cp "node_modules/$1/LICENSE" "$vendor/$1.LICENSE"
}

npm ci --silent
bundle uplot 'export { default } from "uplot";'
bundle three "export { $three } from 'three'; export { OrbitControls } from 'three/addons/controls/OrbitControls.js';"
cp node_modules/uplot/dist/uPlot.min.css "$vendor/uplot.min.css"
