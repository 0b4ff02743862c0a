// Package client calls rlserver from Go.
//
// A [Limit] is a rule, and [Limit.For] makes of it a [Charge] against one key, which
// a [Client] asks the server to allow:
//
//	perUser := client.TokenBucket(20, 100, time.Minute)
//	decision, err := c.Allow(ctx, perUser.For("user:42"))
//
// A denial is not an error, and neither is an outage: the [Fallback] that the client
// was given then decides. An error is the caller's to mend, such as a bad argument, a
// wrong password or an ended context, and comes with a decision that allows nothing.
//
// A call whose reply is lost is charged once at most. It is not sent again, unless
// [Options.Retries] asks for that, and then it has an id. [Client.Hold] charges an estimate,
// and corrects it afterwards.
//
// [Middleware] turns decisions into HTTP answers. A [Leaser] decides most calls on a
// busy key without asking the server.
package client
