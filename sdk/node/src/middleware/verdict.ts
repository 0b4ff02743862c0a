import type { CheckOptions } from "../commands.js";
import { type Decision, NEVER } from "../decision.js";
import { MistakeError, SubjectTooLongError } from "../errors.js";
import type { Limiter } from "../limiter.js";

type Awaitable<Value> = Value | Promise<Value>;

export interface MiddlewareOptions<Request> {
  policy: string;
  /** Who is calling. Without one, the client's address is limited, under the policy's `anonymous` rules. */
  subject?: (request: Request) => Awaitable<string | readonly string[] | null | undefined>;
  /** The request's cost, units, plan and so on. */
  charge?: (request: Request) => Awaitable<Omit<CheckOptions, "anonymous">>;
}

/** What to do with a request, in terms that suit any framework. */
interface Verdict {
  headers: Readonly<Record<string, string>>;
  /** The answer to send in the app's place, if the request may not pass. */
  refusal?: { status: number; body: string };
}

const JSON_TYPE = { "Content-Type": "application/json" };

/** Decides a request. It rejects for a mistake or a wrong login, which the framework answers with a 500. */
export async function judge<Request>(
  limiter: Limiter,
  options: MiddlewareOptions<Request>,
  request: Request,
  address: () => string | null | undefined,
): Promise<Verdict> {
  const given = await options.subject?.(request);
  // Node gives a repeated header as a list.
  const named = typeof given === "string" ? given : given?.join(", ");
  const subject = named || address();
  if (!subject) throw new MistakeError("the request has neither a subject nor a client address");

  const charge = { ...(await options.charge?.(request)), anonymous: !named };
  try {
    const decision = await limiter.check(options.policy, escapeFingerprint(subject), charge);
    return decision.allowed ? { headers: decision.headers } : tooManyRequests(decision);
  } catch (error) {
    if (!(error instanceof SubjectTooLongError)) throw error;
    return { headers: JSON_TYPE, refusal: { status: 400, body: JSON.stringify({ error: error.message }) } };
  }
}

/** Keeps a visitor who has seen the fingerprint of another's key from spending that key's limit. */
function escapeFingerprint(subject: string): string {
  return subject.startsWith("sha256:") ? `\0${subject}` : subject;
}

function tooManyRequests({ headers, limit, remaining, waitMs, resetMs }: Decision): Verdict {
  const error = waitMs === NEVER ? "the cost exceeds the limit" : undefined;
  const body = JSON.stringify({ allowed: false, limit, remaining, wait_ms: waitMs, reset_ms: resetMs, error });
  return { headers: { ...headers, ...JSON_TYPE }, refusal: { status: 429, body } };
}
