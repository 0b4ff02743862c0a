/** How much of one limit is left. */
export interface LimitUsage {
  readonly name: string;
  readonly limit: number;
  readonly remaining: number;
  /** After this long, the whole limit is free again. */
  readonly resetMs: number;
}

/** The answer to a call. Its name and numbers are those of the limit that binds. */
export interface Decision extends LimitUsage {
  readonly allowed: boolean;
  /** The wait before a denied call can pass, or -1 for never. */
  readonly waitMs: number;
  readonly limits: readonly LimitUsage[];
  /** HTTP headers, ready to send. */
  readonly headers: Readonly<Record<string, string>>;
  /** There was an outage, so `onOutage` decided, and the numbers say nothing of the limits. */
  readonly fallback: boolean;
}

/** The `waitMs` of a call that no wait would help. */
export const NEVER = -1;

/** Reads a VERBOSE reply. */
export function parseDecision(reply: unknown): Decision {
  const fields = parseMap(reply);
  return {
    allowed: fields.allowed === 1,
    ...parseUsage(fields),
    waitMs: Number(fields.wait_ms),
    limits: (fields.limits as unknown[]).map((limit) => parseUsage(parseMap(limit))),
    headers: parseMap(fields.headers) as Record<string, string>,
    fallback: false,
  };
}

export function fallbackDecision(allowed: boolean): Decision {
  const unknown = { name: "", limit: 0, remaining: 0, resetMs: 0, limits: [], fallback: true };
  if (allowed) return { allowed, ...unknown, waitMs: 0, headers: {} };
  return { allowed, ...unknown, waitMs: 1000, headers: { "Retry-After": "1" } };
}

function parseUsage(fields: Record<string, unknown>): LimitUsage {
  return {
    name: String(fields.name),
    limit: Number(fields.limit),
    remaining: Number(fields.remaining),
    resetMs: Number(fields.reset_ms),
  };
}

/** ioredis gives a map as a flat array of names and values. */
function parseMap(reply: unknown): Record<string, unknown> {
  if (!Array.isArray(reply)) throw new TypeError("rlserver's reply is not a map");
  const fields: Record<string, unknown> = {};
  for (let i = 0; i < reply.length; i += 2) fields[reply[i]] = reply[i + 1];
  return fields;
}
