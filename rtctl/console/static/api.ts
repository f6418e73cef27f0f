/** What the service sends. A number that is not finite arrives as null. */

export type Values = (number | null)[];
export type Figures = Record<string, number | null | undefined>;
export type Curves = Record<"reference" | "measured" | "feedforward" | "feedback" | "command", Values[]> & {
  time: number[];
};
export type Frame = Curves & { round_trip: Values; interval: Values };
export type Change = { time: number[]; shares: Values[] };

export type Question =
  | { kind: "update"; trial: number; verdict: string; reasons: string[]; figures: Figures }
  | { kind: "outcome"; trial: number; count: number };

export interface Health {
  drive: string;
  silent_s: number;
  skipped_ticks: number;
  heat: number;
  limited: boolean;
  stop_tested: boolean;
  signals: Record<string, boolean>;
}

export interface Visit {
  participant: string;
  block: string | null;
  level: number | null;
  finished: boolean;
  rest_left_s: number;
  trials: number;
  max_trials: number | null;
  exposure_s: number;
  max_exposure_s: number | null;
}

/** A logbook without a rig gives only the first four. */
export interface State {
  stamp: number;
  revision: string;
  mode: string;
  refusals: Record<string, string | null>;
  patience_s?: number;
  fault?: string | null;
  message?: string | null;
  activity?: string | null;
  question?: Question | null;
  done?: number;
  wanted?: number;
  paused?: boolean;
  review?: boolean;
  controller?: string | null;
  health?: Health;
  visit?: Visit | null;
}

export interface About {
  experiment: string;
  logbook: string;
  continuous: boolean;
  sensor_noise: number | null;
  simulated: boolean | null;
  period_s: number;
  watchdog_s: number;
  channels: { name: string; unit: string; tracked: boolean }[];
  commands: { channel: number; unit: string; lower: number | null; upper: number | null }[];
}

export interface Trial {
  index: number;
  command: number;
  valid: boolean;
  reason: string | null;
  rms_error: number | null;
  metrics: {
    alignment?: { shift_s: number; tempo: number; doubt_s: number };
    unaligned_rms_error?: number;
    leg?: string;
    duration_s?: number;
  };
}

export interface Decision {
  kind: string;
  trial: number | null;
  active: number;
  baseline: number;
  reasons: string[];
  figures: Figures;
}

export interface Section {
  title: string;
  lines: string[];
  cells: string[][];
}

export interface History {
  trials: Trial[];
  decisions: Decision[];
  commands: { id: number; parent: number | null; origin: string }[];
  notes: { text: string; trials: number; timestamp: string }[];
}

type Triple = [number, number, number];
export type Placed = { position: Triple; turn: [number, number, number, number] };
export type Shape = Placed & { kind: string; size: Triple; colour: Triple; mesh?: string };
export type Joint = { channel: number; axis: Triple; anchor: Triple; zero: number; slides: boolean };

export interface Model {
  bodies: (Placed & { parent: number; joints: Joint[]; shapes: Shape[] })[];
  meshes: Record<string, { vertices: string; faces: string }>;
  ghost: boolean;
}
