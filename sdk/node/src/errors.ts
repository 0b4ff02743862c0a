/** The base of every error that this package defines. */
export class RlserverError extends Error {
  override name = this.constructor.name;
}

/** The call is wrong, as with an unknown policy. Sending it again will not help. */
export class MistakeError extends RlserverError {}

/** The subject is longer than the server accepts. */
export class SubjectTooLongError extends MistakeError {}

/** The server refused the login, or the user's role does not permit the call. */
export class LoginError extends RlserverError {}

/** The server could not be reached, did not answer in time, or cannot decide for now. */
export class OutageError extends RlserverError {}

/** The wait in line ran out before the call's turn came. */
export class QueueTimeoutError extends RlserverError {}

const LOGIN_CODES = new Set(["NOAUTH", "WRONGPASS", "NOPERM", "DENIED"]);
const OUTAGE_CODES = new Set(["TRYAGAIN", "CLUSTERDOWN", "IOERR", "OOM", "LOADING"]);

/** Gives a type to an error from ioredis. An unknown code is a mistake, so that it never fails open. */
export function classify(cause: unknown): RlserverError {
  if (cause instanceof RlserverError) return cause;
  const message = cause instanceof Error ? cause.message : String(cause);
  const isReply = cause instanceof Error && cause.name === "ReplyError";
  if (!isReply) return new OutageError(`no connection to rlserver: ${message}`, { cause });

  const [code = ""] = message.split(" ", 1);
  if (OUTAGE_CODES.has(code)) return new OutageError(message);
  if (LOGIN_CODES.has(code)) return new LoginError(message);
  return new MistakeError(message);
}

/** Reports whether a settle named an id that the server does not remember. */
export function isUnknownId(error: unknown): boolean {
  return error instanceof MistakeError && error.message.startsWith("NOID");
}
