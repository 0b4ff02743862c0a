import { Alarm } from "./alarm.js";
import { type Call, type Command, type QueueOptions, queueCommand } from "./commands.js";
import { type Decision, NEVER } from "./decision.js";
import { MistakeError, QueueTimeoutError } from "./errors.js";
import type { Hold, Reservation } from "./hold.js";
import type { Turns } from "./turns.js";

/** The longest that the server keeps a place. Each time that the call asks, that begins again. */
const MAX_QUEUE_MS = 3_600_000;

/** Asks until the call's turn comes. If it gives up, it leaves the line. */
export async function waitInLine(
  call: Call<QueueOptions>,
  reservation: Reservation,
  turns: Turns,
  decide: (command: Command) => Promise<Decision>,
): Promise<Hold> {
  const { signal, timeoutMs = Infinity } = call.options;
  signal?.throwIfAborted();

  const deadline = performance.now() + timeoutMs;
  const timeLeftMs = () => Math.max(1, Math.min(deadline - performance.now(), MAX_QUEUE_MS));
  const shouldGiveUp = () => signal?.aborted || performance.now() >= deadline;
  const alarm = new Alarm();
  // Before the first send, because the message can overtake the denial.
  const unwatch = turns.watch(reservation.id, alarm.ring);
  signal?.addEventListener("abort", alarm.ring);
  try {
    do {
      // An abort does not interrupt this: an answer that nobody waits for could be a charge that nobody knows of.
      const decision = await decide(queueCommand(call, reservation.id, timeLeftMs(), turns.ensureChannel()));
      if (signal?.aborted) break;
      if (decision.waitMs === NEVER) throw new MistakeError(`the call can never fit the limit "${decision.name}"`);
      if (decision.allowed) return reservation.toHold(decision);
      // A failover sends no message, so ask again after the wait in any case, and before the place lapses.
      await alarm.sleep(Math.min(decision.waitMs, timeLeftMs(), MAX_QUEUE_MS / 2));
    } while (!shouldGiveUp());
  } finally {
    unwatch();
    signal?.removeEventListener("abort", alarm.ring);
  }

  // If this fails, the server cancels the turn that is not collected.
  await reservation.cancel().catch(() => {});
  signal?.throwIfAborted();
  throw new QueueTimeoutError(`no turn within ${timeoutMs} ms`);
}
