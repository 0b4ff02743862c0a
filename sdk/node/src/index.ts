export type { Amounts, CheckOptions, QueueOptions, Report, Scope } from "./commands.js";
export type { Decision, LimitUsage } from "./decision.js";
export {
  LoginError,
  MistakeError,
  OutageError,
  QueueTimeoutError,
  RlserverError,
  SubjectTooLongError,
} from "./errors.js";
export type { Hold } from "./hold.js";
export { Limiter, type LimiterOptions } from "./limiter.js";
export { expressLimit } from "./middleware/express.js";
export { fastifyLimit } from "./middleware/fastify.js";
export { type FetchLimitOptions, fetchLimit } from "./middleware/fetch.js";
export type { MiddlewareOptions } from "./middleware/verdict.js";
