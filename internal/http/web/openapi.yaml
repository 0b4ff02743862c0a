openapi: 3.1.0
info:
  title: rlserver
  version: "1"
  description: >-
    Checks, assignments, grants and usage, under the policies of an rlserver. Give each parameter once.
    A POST takes them in the query, in a form or in a JSON body. This file describes the JSON body.
servers: [{url: "http://127.0.0.1:8080"}]
security: [{}, {basic: []}, {bearer: []}]

paths:
  /v1/check/{policy}:
    post:
      operationId: check
      summary: Spend from a policy's limits, all or nothing. It needs the check role, or read to peek.
      parameters: [{$ref: "#/components/parameters/policy"}]
      requestBody:
        required: true
        content:
          application/json:
            example: {subject: acme, unit: {tokens: 4000}, per: {key: k1}, id: r1}
            schema:
              type: object
              required: [subject]
              additionalProperties: false
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                cost: {type: number, minimum: 0, maximum: 1000000000000000, default: 1}
                unit: {type: object, additionalProperties: {type: number, minimum: 0, maximum: 1000000000000000}, description: The amount of each of the policy's units.}
                per: {$ref: "#/components/schemas/Per"}
                plan: {type: string, minLength: 1, description: "A plan for this call, ahead of any that is assigned."}
                anonymous: {$ref: "#/components/schemas/Anonymous"}
                id: {type: string, minLength: 1, description: "A repeat with this id, of up to 128 bytes, spends nothing."}
                keep: {type: string, minLength: 1, description: "How long the id is remembered: 10m unless given, and at most 7d."}
                settle: {type: string, minLength: 1, description: The id of an earlier call. It is corrected to these costs.}
                durable: {type: boolean, description: Answer only once the spend is on disk.}
                queue: {type: string, minLength: 1, description: "How long to wait in line, at most 1h. It needs block or an id."}
                block: {type: boolean, description: Hold the answer while the call waits in line.}
                priority: {type: integer, minimum: 0, maximum: 9, default: 5, description: A lower number goes first.}
                share: {type: string, minLength: 1, description: Whose part of the limits the call waits for.}
                weight: {type: integer, minimum: 1, maximum: 1000, default: 1, description: How many parts that share gets.}
                notify: {type: string, minLength: 1, description: The channel on which the id is published at its turn.}
                peek: {type: boolean, description: "Answer, but spend nothing."}
                force: {type: boolean, description: "Spend, into debt if need be."}
                atleast: {type: boolean, description: "Raise what is spent to the cost, if it is less. It needs the write role."}
                refund: {type: string, minLength: 1, description: "Give back a cost that was spent this long ago, such as 2s. It needs the write role."}
      responses:
        "200": {$ref: "#/components/responses/Decision"}
        "429": {$ref: "#/components/responses/Decision"}
        default: {$ref: "#/components/responses/Error"}

  /v1/report/{policy}:
    post:
      operationId: report
      summary: Pass on what the API that a subject calls has said of its limits. It needs the check role.
      parameters: [{$ref: "#/components/parameters/policy"}]
      requestBody:
        required: true
        content:
          application/json:
            example: {subject: acme, pause: 1ms, left: {monthly: 900000}}
            schema:
              type: object
              required: [subject]
              additionalProperties: false
              anyOf: [{required: [pause]}, {required: [left], properties: {left: {minProperties: 1}}}]
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                pause: {type: string, minLength: 1, description: "How long nothing passes, at most 7d."}
                left: {type: object, additionalProperties: {type: number, minimum: 0, maximum: 1000000000000000}, description: The most that each limit has left.}
                per: {$ref: "#/components/schemas/Per"}
                plan: {type: string, minLength: 1}
                anonymous: {$ref: "#/components/schemas/Anonymous"}
      responses:
        "200":
          description: The report has been taken.
          content: {application/json: {schema: {type: object, additionalProperties: false}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/inspect/{policy}:
    get:
      operationId: inspect
      summary: See where a subject stands. It needs the read role.
      parameters:
        - {$ref: "#/components/parameters/policy"}
        - {name: subject, in: query, required: true, example: acme, schema: {$ref: "#/components/schemas/Subject"}}
        - {name: per, in: query, style: deepObject, explode: true, schema: {$ref: "#/components/schemas/Per"}}
        - {name: plan, in: query, schema: {type: string, minLength: 1}, description: Look as a call with this plan would.}
        - {name: anonymous, in: query, schema: {$ref: "#/components/schemas/Anonymous"}}
      responses:
        "200":
          description: The subject's limits, ban, assignments and grants.
          content: {application/json: {schema: {$ref: "#/components/schemas/Standing"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/assign/{policy}:
    post:
      operationId: assign
      summary: Give a subject a plan, a billing day, or rules of its own. It needs the write role.
      parameters: [{$ref: "#/components/parameters/policy"}]
      requestBody:
        required: true
        content:
          application/json:
            example: {subject: acme, plan: pro, cycle: 15, limit: {monthly: fixed 9000000 month}, for: 30d, note: a trial}
            schema:
              type: object
              required: [subject]
              additionalProperties: false
              anyOf: [{required: [plan]}, {required: [cycle]}, {required: [limit], properties: {limit: {minProperties: 1}}}]
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                plan: {type: string, minLength: 1}
                cycle: {type: integer, minimum: 1, maximum: 31, description: The day on which the subject's months start.}
                limit: {type: object, additionalProperties: {type: string, minLength: 1}, description: Rules by the names of their limits.}
                per: {$ref: "#/components/schemas/OneValue"}
                for: {type: string, minLength: 1, description: "When what this call assigns ends, such as 30d. What was assigned with no end then applies again."}
                note: {$ref: "#/components/schemas/Note"}
                anonymous: {$ref: "#/components/schemas/Anonymous"}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}

  /v1/unassign/{policy}:
    post:
      operationId: unassign
      summary: End the assignments that are named, or all if none is. It needs the write role.
      description: >-
        To end every assignment, leave out plan, cycle, limit, grants and grant. A request that has any of plan, cycle and grants,
        with none of them true and no limit, gets 400 and ends nothing.
      parameters: [{$ref: "#/components/parameters/policy"}]
      requestBody:
        required: true
        content:
          application/json:
            example: {subject: acme, limit: [monthly]}
            schema:
              type: object
              required: [subject]
              additionalProperties: false
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                plan: {type: boolean}
                cycle: {type: boolean}
                limit: {type: array, minItems: 1, items: {type: string, minLength: 1}}
                grants: {type: boolean, description: Take back every grant.}
                grant: {type: string, minLength: 1, description: Take back the grant with this id.}
                per: {$ref: "#/components/schemas/OneValue"}
                anonymous: {$ref: "#/components/schemas/Anonymous"}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}

  /v1/grant/{policy}:
    post:
      operationId: grant
      summary: Raise a subject's fixed limit until its window ends, or give it credit. It needs the write role.
      parameters: [{$ref: "#/components/parameters/policy"}]
      requestBody:
        required: true
        content:
          application/json:
            example: {subject: acme, limit: monthly, amount: 50000, id: ticket-7}
            schema:
              type: object
              required: [subject, limit, amount]
              additionalProperties: false
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                limit: {type: string, minLength: 1}
                amount: {type: integer, format: int64, minimum: 1, maximum: 1000000000000000}
                for: {type: string, minLength: 1, description: "It is credit that lasts this long, such as 365d, and is spent once each window's allowance is."}
                per: {$ref: "#/components/schemas/OneValue"}
                id: {type: string, minLength: 1, description: A repeat with this id grants nothing more.}
                note: {$ref: "#/components/schemas/Note"}
                anonymous: {$ref: "#/components/schemas/Anonymous"}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}

  /v1/reset/{policy}:
    post:
      operationId: reset
      summary: Clear what a subject has spent and any ban, or only what a per value has spent. Its bill stays. It needs the write role.
      parameters: [{$ref: "#/components/parameters/policy"}]
      requestBody:
        required: true
        content:
          application/json:
            example: {subject: acme, per: {key: k1}}
            schema:
              type: object
              required: [subject]
              additionalProperties: false
              properties:
                subject: {$ref: "#/components/schemas/Subject"}
                per: {$ref: "#/components/schemas/Per"}
                anonymous: {$ref: "#/components/schemas/Anonymous"}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}

  /v1/usage/{policy}:
    get:
      operationId: usage
      summary: Export what each subject has used of a durable calendar limit. It needs the read role.
      parameters:
        - {$ref: "#/components/parameters/policy"}
        - {name: limit, in: query, required: true, example: monthly, schema: {type: string, minLength: 1}}
        - {name: previous, in: query, schema: {type: boolean}, description: "Each subject's last closed period, in place of the open one."}
        - {name: from, in: query, schema: {type: string, format: date}, description: "Every period that overlaps the days from this one on, in the limit's zone."}
        - {name: to, in: query, schema: {type: string, format: date}, description: The first day that is left out.}
        - {name: by, in: query, schema: {type: string, enum: [period, day], default: period}}
        - {name: subject, in: query, schema: {type: string}, description: Only this subject's rows.}
        - {name: format, in: query, example: jsonl, schema: {type: string, enum: [csv, jsonl], default: csv}}
      responses:
        "200":
          description: A row for each subject, from the whole cluster. If the export fails midway, the transfer is broken off.
          content:
            text/csv: {schema: {type: string}}
            application/jsonl: {schema: {$ref: "#/components/schemas/Usage"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/purge/{policy}:
    post:
      operationId: purge
      summary: Delete all that is stored about the subjects that match a pattern, their usage too. It needs the admin role.
      parameters: [{$ref: "#/components/parameters/policy"}]
      requestBody:
        required: true
        content:
          application/json:
            example: {pattern: "test:*"}
            schema:
              type: object
              required: [pattern]
              additionalProperties: false
              properties:
                pattern: {type: string, minLength: 1, description: "A subject, or a glob as in Redis."}
      responses:
        "200":
          description: They are deleted, in the whole cluster.
          content:
            application/json:
              schema:
                type: object
                required: [subjects]
                additionalProperties: false
                properties: {subjects: {$ref: "#/components/schemas/Count"}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    bearer: {type: http, scheme: bearer, description: The default user's password.}

  parameters:
    policy: {name: policy, in: path, required: true, example: llm, schema: {type: string}}

  responses:
    Decision:
      description: 200 if the call is allowed, and 429 if not. The numbers are those of the limit that binds.
      headers:
        RateLimit-Limit: {schema: {type: integer, format: int64}}
        RateLimit-Remaining: {schema: {type: integer, format: int64}}
        RateLimit-Reset: {schema: {type: integer}, description: Seconds until the whole limit is free.}
        RateLimit: {schema: {type: string}, example: '"burst";r=18;t=1;a=18;w=1'}
        RateLimit-Policy: {schema: {type: string}, example: '"burst";q=20;w=2'}
        Retry-After: {schema: {type: integer}, description: Seconds until a denied call would pass.}
      content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
    Outcome:
      description: The change is made.
      content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
    Error:
      description: >-
        400 for a bad parameter, 401 for a missing or wrong login, 404 for an unknown policy or an unknown id to settle,
        409 for an id that was used for another call or an export that is not yet final (see Retry-After),
        413 and 415 for the body, and 503 if there can be no answer now
        or the server has too many connections.

        403 means that the user's role or prefixes forbid the call, that a browser sent a POST from another site's page,
        or that the server has no password and is in protected mode. Such a server refuses clients on other machines.
        If it is called by a name other than localhost, such as rlserver:8080, it allows check and report, and answers the other routes with 403.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Subject: {type: string, minLength: 1, description: "Whom the call is about, in up to 4,096 bytes."}
    Anonymous: {type: boolean, description: The subject is only a client's address.}
    Per: {type: object, additionalProperties: {type: string, minLength: 1}, description: "The value for each per of the policy, such as an API key."}
    OneValue: {type: object, maxProperties: 1, additionalProperties: {type: string, minLength: 1}, description: "The one per value that this is for, by the per's name."}
    Note: {type: string, description: "Why, in up to 1,024 bytes."}
    Count: {type: integer, format: int64, minimum: 0}
    Wait: {type: integer, format: int64, minimum: -1, description: "Milliseconds until the call passes, or -1 for never."}
    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties: {error: {type: string}}
    Decision:
      type: object
      required: [allowed, limit, remaining, wait_ms, reset_ms]
      additionalProperties: false
      properties:
        allowed: {type: boolean}
        limit: {$ref: "#/components/schemas/Count"}
        remaining: {$ref: "#/components/schemas/Count"}
        wait_ms: {$ref: "#/components/schemas/Wait"}
        reset_ms: {$ref: "#/components/schemas/Count"}
        error: {type: string, description: Set if the cost exceeds the limit.}
    Outcome:
      type: object
      required: [changed]
      additionalProperties: false
      properties:
        changed: {type: boolean, description: "False if there was nothing to take away, or a grant was a repeat."}
        limit: {$ref: "#/components/schemas/Limit", description: The limit that a grant has raised.}
        id: {type: string, description: "That grant's id, given or made."}
    Standing:
      type: object
      required: [exempt, stored, ban_ms, plan, limits, assignments, grants]
      additionalProperties: false
      properties:
        exempt: {type: boolean}
        stored: {type: boolean, description: "False if nothing at all is kept of the subject, as for a mistyped one."}
        line:
          type: object
          description: It is there while calls wait, or a pause lasts.
          properties:
            waiting: {$ref: "#/components/schemas/Count"}
            longest_ms: {$ref: "#/components/schemas/Count"}
            paused_ms: {$ref: "#/components/schemas/Count"}
        fingerprint: {type: string, description: "What the subject is stored as, under a secret policy."}
        ban_ms: {$ref: "#/components/schemas/Count"}
        plan: {type: string, description: "The assigned plan, or empty."}
        limits: {type: array, items: {$ref: "#/components/schemas/Limit"}}
        assignments: {type: array, items: {$ref: "#/components/schemas/Assignment"}}
        grants: {type: array, items: {$ref: "#/components/schemas/Grant"}}
    Limit:
      type: object
      required: [name, rule, source, unit, per, left_out, denied_value, limit, granted, used, remaining, wait_ms, reset_ms]
      additionalProperties: false
      properties:
        name: {type: string}
        rule: {type: string}
        source: {type: string, description: 'Where the rule is from: "policy", "assigned", "anonymous", "plan" and a name, or "for" and an override''s pattern.'}
        unit: {type: string}
        per: {type: string}
        left_out: {type: boolean, description: "The limit has a per and no value was given, so it shows as unused."}
        denied_value: {type: string, description: "The per value of the latest call that a limit with a per denied, or empty."}
        limit: {$ref: "#/components/schemas/Count", description: It includes what is granted.}
        granted: {$ref: "#/components/schemas/Count"}
        used: {$ref: "#/components/schemas/Count"}
        remaining: {$ref: "#/components/schemas/Count"}
        wait_ms: {$ref: "#/components/schemas/Wait"}
        delayed: {type: boolean, description: "Set if a leaky limit lets the next call pass now, and wait_ms is how long that must hold."}
        reset_ms: {$ref: "#/components/schemas/Count"}
    Assignment:
      type: object
      required: [kind, limit, value, by, at_ms, until_ms, note, ignored]
      additionalProperties: false
      properties:
        kind: {type: string, enum: [plan, cycle, limit]}
        limit: {type: string, description: "The limit's name, or empty for the other kinds."}
        value: {type: string, description: "The plan's name, the cycle's day, or the rule."}
        by: {type: string}
        at_ms: {$ref: "#/components/schemas/Count"}
        until_ms: {$ref: "#/components/schemas/Count", description: "Unix time, or 0 if it does not end."}
        note: {type: string}
        per: {type: string, description: Set if it is for this one per value.}
        ignored: {type: boolean, description: It names a plan or a limit that has left the file.}
    Grant:
      type: object
      required: [limit, amount, id, by, at_ms, until_ms, note, ignored]
      additionalProperties: false
      properties:
        limit: {type: string}
        amount: {$ref: "#/components/schemas/Count"}
        id: {type: string}
        by: {type: string}
        at_ms: {$ref: "#/components/schemas/Count"}
        until_ms: {$ref: "#/components/schemas/Count"}
        note: {type: string}
        per: {type: string, description: Set if it is for this one per value.}
        credit: {type: boolean, description: Set if it outlasts the window.}
        used: {$ref: "#/components/schemas/Count", description: "What has been spent of that credit, if any has."}
        ignored: {type: boolean, description: Its limit has left the file or is no longer a fixed window.}
    Usage:
      type: object
      description: One line of the export.
      required: [subject, start, end, used, limit]
      additionalProperties: false
      properties:
        subject: {type: string}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
        used: {type: integer, format: int64, description: A late settle can make it negative.}
        limit: {$ref: "#/components/schemas/Count"}
        per: {type: string, description: Only for a limit with a per.}
        subject_base64: {type: string, description: The exact bytes of a subject that is not valid UTF-8.}
        per_base64: {type: string}
