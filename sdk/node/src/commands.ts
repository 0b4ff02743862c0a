import { MistakeError, SubjectTooLongError } from "./errors.js";

/** What a call spends. */
export interface Amounts {
  /** The default is 1. */
  cost?: number;
  /** Amounts for the limits that have a `unit`, such as `{ tokens: 900 }`. */
  units?: Readonly<Record<string, number>>;
}

/** Which of a policy's limits and counts apply. */
export interface Scope {
  /** Values for the limits that have a `per`, such as `{ model: "large" }`. */
  per?: Readonly<Record<string, string>>;
  /** Applies unless the subject has a plan assigned. */
  plan?: string;
  /** The subject is a visitor's address, so the policy's `anonymous` rules apply. */
  anonymous?: boolean;
}

export interface CheckOptions extends Amounts, Scope {
  /** From 0, which goes first, to 9. The default is 5. */
  priority?: number;
}

export interface QueueOptions extends CheckOptions {
  /** Whose call this is. The shares of one priority get parts of the limits by their weights. */
  share?: string;
  /** From 1, the default, to 1,000. */
  weight?: number;
  /** How long to wait in line. The default is no limit. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** What the API that you call has said of your limits. */
export interface Report extends Scope {
  /** From a Retry-After. Nothing passes for so long. */
  pauseMs?: number;
  /** How much is left, by the name of the policy's limit. Less than 0 counts as 0. */
  left?: Readonly<Record<string, number>>;
}

/** One call to a policy. */
export interface Call<Options = CheckOptions> {
  policy: string;
  subject: string;
  options: Options;
}

type Argument = string | number;
export type Command = readonly [name: string, ...args: Argument[]];

const MAX_SUBJECT_BYTES = 4096;
const MAX_ARGUMENTS = 256;

/** The server cuts off a connection for a huge command, which would be an outage for every call that shares it. */
export function assertBounded(command: Command): void {
  if (command.length > MAX_ARGUMENTS || command.some((word) => String(word).length > MAX_SUBJECT_BYTES)) {
    throw new MistakeError(`a call has at most ${MAX_ARGUMENTS} arguments of ${MAX_SUBJECT_BYTES} characters`);
  }
}

export function checkCommand(call: Call, ...extra: Argument[]): Command {
  const { cost = 1, units, priority } = call.options;
  return [
    "RL.CHECK",
    ...target(call),
    cost,
    ...repeated("UNIT", units),
    ...scope(call.options),
    ...optional("PRIORITY", priority),
    ...extra,
    "VERBOSE",
  ];
}

export function queueCommand(call: Call<QueueOptions>, id: string, forMs: number, channel?: string): Command {
  const { share, weight } = call.options;
  const place = [...optional("SHARE", share), ...optional("WEIGHT", weight), ...optional("NOTIFY", channel)];
  return checkCommand(call, "ID", id, "QUEUE", duration(forMs), ...place);
}

export function resetCommand(call: Call<Omit<Scope, "plan">>): Command {
  const { per, anonymous } = call.options;
  return ["RL.RESET", ...target(call), ...scope({ per, anonymous })];
}

export function reportCommand(call: Call<Report>): Command {
  const { pauseMs = 0, left = {} } = call.options;
  const pause = duration(Math.max(0, pauseMs));
  const lefts = Object.entries(left).flatMap(([limit, amount]) => ["LEFT", limit, Math.max(0, amount)]);
  return ["RL.REPORT", ...target(call), "PAUSE", pause, ...lefts, ...scope(call.options)];
}

export function duration(ms: number): string {
  return `${Math.ceil(ms)}ms`;
}

function target({ subject, policy }: Call<unknown>): Argument[] {
  // The server checks this too, but an outage must not let such a subject pass.
  if (Buffer.byteLength(subject) > MAX_SUBJECT_BYTES) {
    throw new SubjectTooLongError(`a subject is at most ${MAX_SUBJECT_BYTES} bytes`);
  }
  return [subject, policy];
}

function scope({ per, plan, anonymous }: Scope): Argument[] {
  return [...repeated("PER", per), ...optional("PLAN", plan), ...(anonymous ? ["ANONYMOUS"] : [])];
}

function optional(keyword: string, value: Argument | undefined): Argument[] {
  return value === undefined ? [] : [keyword, value];
}

function repeated(keyword: string, values: Readonly<Record<string, Argument>> | undefined): Argument[] {
  return values ? Object.entries(values).flatMap((entry) => [keyword, ...entry]) : [];
}
