openapi: 3.0.3
info:
  title: JPMQ
  version: "1"
  description: |
    The management API of a JPMQ broker. Users and rights are those of AMQP, and a list holds
    only what the caller has some right to. Later versions may add routes, fields and enum values.
    A name in a path is percent-encoded. Request bodies are JSON, except for definitions.
    An unknown field or query parameter is an error.
servers:
  - url: /api/v1
security:
  - basic: []
  - bearer: []
  - {}

paths:
  /overview:
    get:
      operationId: getOverview
      summary: The broker as a whole, and who the caller is.
      responses:
        "200":
          description: The overview.
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}
        default: {$ref: "#/components/responses/Error"}

  /definitions:
    get:
      operationId: listDefinitions
      summary: Every definition, types first.
      responses:
        "200":
          description: The definitions.
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Definition"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: applyDefinitions
      summary: Apply a definition text, all or none. Needs the right to define each name in it.
      parameters:
        - name: dry_run
          in: query
          description: Give the verdict that applying would, on the stored messages too, and change nothing.
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: |
            The ETag of all the definitions, or else the `etag` of each one that the text may replace.
            It fails with `changed` if one of them is out of date, or the text would replace another.
          schema: {type: string}
        - {name: If-None-Match, in: header, description: Fail with `changed` if the text would replace anything., schema: {type: string, enum: ["*"]}}
      requestBody:
        required: true
        content: {text/plain: {schema: {type: string}}}
      responses:
        "200":
          description: The text is applied and on disk, or would be.
          content:
            application/json:
              schema:
                type: object
                required: [defined, changes]
                properties:
                  defined: {type: array, items: {type: string}, description: The names that the text defines.}
                  changes:
                    type: array
                    description: The objects that are new, or whose text differs.
                    items:
                      type: object
                      required: [kind, name]
                      properties:
                        kind: {type: string, enum: [type, defaults, queue, topic, view]}
                        name: {type: string}
                        replaces: {type: string, description: Its text before. Absent if it is new.}
                        diff: {type: string, description: "From that text to the new one, in the unified format."}
                        etag: {type: string, description: The version that it replaces.}
                  warnings: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Error"}

  /definitions/export:
    get:
      operationId: exportDefinitions
      summary: Every definition, as one text that applies again.
      responses:
        "200":
          description: The text, which is empty if nothing is defined.
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}

  /types:
    get:
      operationId: listTypes
      summary: The message types, as nodes and fields.
      responses:
        "200":
          description: The types, by name.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Type"}}}}
        default: {$ref: "#/components/responses/Error"}

  /types/{name}:
    delete:
      operationId: dropType
      summary: Drop a message type that no definition, message or link uses. Needs the right to define it.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/DryRun"
      responses:
        "200": {$ref: "#/components/responses/Dropped"}
        default: {$ref: "#/components/responses/Error"}

  /defaults/{name}:
    delete:
      operationId: dropDefaults
      summary: Drop the DEFAULTS whose pattern is the name. Needs the right to define all that it matches.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/DryRun"
      responses:
        "200": {$ref: "#/components/responses/Dropped"}
        default: {$ref: "#/components/responses/Error"}

  /queues:
    get:
      operationId: listQueues
      summary: Queues, topics and views, with counts and rates.
      responses:
        "200":
          description: The nodes, by name.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}
        default: {$ref: "#/components/responses/Error"}

  /queues/{name}:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: getQueue
      summary: One queue, topic or view.
      responses:
        "200":
          description: The node.
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: dropQueue
      summary: Drop a queue, topic, view or durable subscription. Needs the right to define it.
      description: It is refused while a view is defined on the node, or an open transaction has sent to it.
      parameters:
        - $ref: "#/components/parameters/Subscription"
        - $ref: "#/components/parameters/DryRun"
        - name: discard
          in: query
          description: Delete its messages too, which needs the right to receive. Without it, a node that holds any is refused.
          schema: {type: boolean}
        - name: detach
          in: query
          description: Detach its producers and consumers. Without it, a node that has any is refused.
          schema: {type: boolean}
        - name: plan
          in: query
          description: The `plan` of a dry run. The drop fails with `stale_plan` if it would take a message that the dry run did not count, or more links.
          schema: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Dropped"}
        default: {$ref: "#/components/responses/Error"}

  /queues/{name}/messages:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: browse
      summary: A page of messages in dequeue order. Nothing is locked or taken. Needs the right to receive.
      description: It uses a view that has this order, or else reads the whole queue. It builds none.
      parameters:
        - $ref: "#/components/parameters/Subscription"
        - {name: type, in: query, schema: {type: string}}
        - {name: sp, in: query, schema: {type: string}}
        - {name: of, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Param"
        - {name: state, in: query, description: Only messages in this state., schema: {$ref: "#/components/schemas/State"}}
        - {name: consumer, in: query, description: Only those that the consumer with this id holds., schema: {type: string}}
        - {name: transaction, in: query, description: Only those whose outcome is in the transaction with this id., schema: {type: string}}
        - {name: dead_reason, in: query, description: "Only the dead letters whose reason holds this text, in any case.", schema: {type: string}}
        - {name: dead_from, in: query, description: Only the dead letters that died there., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200":
          description: The page. It is shorter than the limit only if it is the last, or its messages are large.
          content:
            application/json:
              schema:
                type: object
                required: [messages, matched]
                properties:
                  messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
                  matched: {type: integer, description: "The messages that match, on all pages."}
                  next: {type: string, description: Absent on the last page.}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: send
      summary: Send one JSON message to a queue or topic that exists. Needs the right to send.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [body]
              properties:
                body: {description: Any JSON value. Its text is stored as it was sent., nullable: true}
                type: {type: string}
                priority: {type: number}
                subject: {type: string}
                message_id: {type: string}
                application_properties: {type: object, description: "Strings, numbers, booleans and nulls."}
      responses:
        "204":
          description: The message is accepted, and on disk unless JPMQ-Unstored says why not.
          headers:
            JPMQ-Unstored: {schema: {type: string, enum: [repeat, no-subscriber]}}
            JPMQ-First-Stored: {description: "For a repeat, when the first message with its dedup_by key was stored.", schema: {type: string, format: date-time}}
        default: {$ref: "#/components/responses/Error"}

  /queues/{name}/purge:
    post:
      operationId: purge
      summary: Delete the selected messages, but for those that consumers hold. Needs the right to receive.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Subscription"
        - $ref: "#/components/parameters/Param"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}
      responses:
        "200": {$ref: "#/components/responses/Tally"}
        default: {$ref: "#/components/responses/Error"}

  /queues/{name}/move:
    post:
      operationId: move
      summary: Move the selected messages, or replay dead letters. Needs the rights to receive here and to send there.
      description: |
        Each message is validated as a send, gets its priority from the target, and moves atomically.
        One that the target refuses stays where it is.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Subscription"
        - $ref: "#/components/parameters/Param"
        - name: to
          in: query
          description: The target. Without it, each dead letter goes back to where it died.
          schema: {type: string}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}
      responses:
        "200": {$ref: "#/components/responses/Tally"}
        default: {$ref: "#/components/responses/Error"}

  /queues/{name}/rerank:
    post:
      operationId: rerank
      summary: Apply the present PCF to the waiting messages of a queue, or of a topic's subscriptions. Needs the rights to define and to receive.
      description: A priority that the sender gave stays, and so do age, ttl and delivery counts.
      parameters:
        - $ref: "#/components/parameters/Name"
        - {name: dry_run, in: query, description: Only count., schema: {type: boolean}}
      responses:
        "200":
          description: The counts, once the new priorities are on disk.
          content:
            application/json:
              schema:
                type: object
                required: [changed, unchanged, skipped]
                properties:
                  changed: {type: integer}
                  unchanged: {type: integer}
                  skipped: {type: integer, description: "Held by a consumer, dead letters, damaged, or too much for the PCF."}
        default: {$ref: "#/components/responses/Error"}

  /plans/{id}:
    parameters:
      - {name: id, in: path, required: true, description: The `plan` of one of the caller's dry runs., schema: {type: string}}
    get:
      operationId: getPlan
      summary: How far a confirmed purge or move has come. A plan is gone once that has ended.
      responses:
        "200":
          description: The progress.
          content:
            application/json:
              schema:
                type: object
                required: [total, done, skipped, refused]
                properties:
                  total: {type: integer, description: The `done` of the dry run.}
                  done: {type: integer}
                  skipped: {type: integer}
                  refused: {type: integer}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelPlan
      summary: Stop a confirmed purge or move. Its own request then answers with what it did.
      responses:
        "204": {description: "It stops within 512 messages, or will not start."}
        default: {$ref: "#/components/responses/Error"}

  /explain:
    post:
      operationId: explain
      summary: Types and values of expressions, and how a consumer would find its messages. Needs the right to receive.
      description: It builds no view, and changes nothing.
      parameters:
        - $ref: "#/components/parameters/Param"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Question"}}}
      responses:
        "200":
          description: The explanation.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: {$ref: "#/components/responses/Error"}

  /connections:
    get:
      operationId: listConnections
      summary: Open AMQP connections. A user without the right to receive from `*` sees only their own.
      responses:
        "200":
          description: The connections, oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Connection"}}}}
        default: {$ref: "#/components/responses/Error"}

  /connections/{id}:
    delete:
      operationId: disconnect
      summary: Close an AMQP connection. Another user's needs all three rights on `*`.
      description: Its open transactions roll back, and its messages return with no failure counted.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - {name: reason, in: query, description: For the client and the log. At most 200 bytes., schema: {type: string}}
      responses:
        "204": {description: The connection is closed and its messages are back in their queues.}
        default: {$ref: "#/components/responses/Error"}

  /transactions:
    get:
      operationId: listTransactions
      summary: Open transactions that have sent or settled something at a node that the caller may receive from.
      responses:
        "200":
          description: The transactions, oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Transaction"}}}}
        default: {$ref: "#/components/responses/Error"}

  /consumers:
    get:
      operationId: listConsumers
      summary: The consumers of the nodes that the caller may receive from.
      parameters:
        - {name: queue, in: query, description: "Only those of this queue, topic or view.", schema: {type: string}}
      responses:
        "200":
          description: The consumers, by queue.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Consumer"}}}}
        default: {$ref: "#/components/responses/Error"}

  /rejections:
    get:
      operationId: listRejections
      summary: Refused sends and senders' links since the broker started, at names that the caller may receive from.
      description: The latest 200 of one queue. Without `queue`, about as many in all, shared equally among the queues.
      parameters:
        - {name: queue, in: query, schema: {type: string}}
      responses:
        "200":
          description: The rejections, newest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Rejection"}}}}
        default: {$ref: "#/components/responses/Error"}

  /cluster:
    get:
      operationId: getCluster
      summary: The cluster as this node finds it. It answers without a leader too. A single broker gives 404.
      responses:
        "200":
          description: The leader and the members.
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
        default: {$ref: "#/components/responses/Error"}

  /cluster/nodes:
    post:
      operationId: addNode
      summary: Add a node, which votes once it has caught up. Needs all three rights on `*`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name, address]
              properties:
                name: {type: string}
                address: {type: string, description: "Where it listens for peers, as HOST:PORT."}
      responses:
        "204": {description: The node is a member.}
        default: {$ref: "#/components/responses/Error"}

  /cluster/nodes/{name}:
    delete:
      operationId: removeNode
      summary: Remove a node, unless the rest would have no majority. Needs all three rights on `*`.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: The node is no member any more.}
        default: {$ref: "#/components/responses/Error"}

  /cluster/step-down:
    post:
      operationId: stepDown
      summary: Hand the leadership to another node. Needs all three rights on `*`.
      responses:
        "204": {description: The leader has handed over.}
        default: {$ref: "#/components/responses/Error"}

  /users:
    get:
      operationId: listUsers
      summary: The stored users. Each operation on users needs all three rights on `*`.
      responses:
        "200":
          description: The users, by name.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/User"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: addUser
      summary: Add a user, with `password` or `no_password`. A name that is taken gives `conflict`.
      parameters:
        - name: confirm
          in: query
          description: Go ahead even with a first user who lacks some rights. Without it, that fails with `unconfirmed`.
          schema: {type: boolean}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - {type: object, required: [name], properties: {name: {type: string}}}
                - $ref: "#/components/schemas/UserChange"
      responses:
        "204": {description: The user is on disk and can log in.}
        default: {$ref: "#/components/responses/Error"}

  /users/{name}:
    parameters:
      - $ref: "#/components/parameters/Name"
      - name: confirm
        in: query
        description: Go ahead even with the last user, or the last who has every right. Without it, that fails with `unconfirmed`.
        schema: {type: boolean}
      - {name: If-Match, in: header, description: "The user's `etag`. Fail with `changed` if it is out of date.", schema: {type: string}}
      - {name: If-None-Match, in: header, description: Fail with `changed` if the user exists., schema: {type: string, enum: ["*"]}}
    put:
      operationId: replaceUser
      summary: Change a user, whose open connections go on under the new rights. With `password` or `no_password`, it adds one that is missing.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/UserChange"}}}
      responses:
        "204": {description: The change is on disk and in force.}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeUser
      summary: Remove a user, and close that user's connections. It works on a full store.
      responses:
        "204": {description: The removal is on disk and in force.}
        default: {$ref: "#/components/responses/Error"}

  /backup:
    get:
      operationId: backup
      summary: A consistent copy of the store and the users, for `jpmq restore`. Needs all three rights on `*`.
      responses:
        "200":
          description: The backup file.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: "#/components/responses/Error"}

  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file.
      responses:
        "200":
          description: This file.
          content: {application/yaml: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    bearer: {type: http, scheme: bearer, bearerFormat: JWT}

  headers:
    ETag: {description: The version of all the definitions that the caller sees., schema: {type: string}}

  parameters:
    Param:
      name: $name
      in: query
      description: "The value of a parameter of the SP, the OF or the view, under its own name and as one literal: `$x=3.5`, `$city='Oslo'`."
      schema: {type: string}
    Name: {name: name, in: path, required: true, schema: {type: string}}
    DryRun: {name: dry_run, in: query, description: Change nothing., schema: {type: boolean}}
    Subscription:
      name: subscription
      in: query
      description: On a topic, the id of the subscription to act on.
      schema: {type: string}

  responses:
    Error:
      description: The request failed.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {$ref: "#/components/schemas/Error"}
    Dropped:
      description: It is dropped, or would be.
      content:
        application/json:
          schema:
            type: object
            required: [kind, name, messages, links]
            properties:
              kind: {type: string, enum: [type, defaults, queue, topic, view, subscription]}
              name: {type: string}
              messages: {type: integer, description: The messages deleted with it.}
              links: {type: integer, description: The links detached from it.}
              plan: {type: string, description: "From a dry run, but not of a type. It holds the real drop to what was counted."}
    Tally:
      description: What was done and is on disk, or what would be.
      content:
        application/json:
          schema:
            type: object
            required: [matched, done, skipped, refused, refusals, replaced]
            properties:
              matched: {type: integer, description: "The messages selected: done + skipped + refused + cancelled. For a plan, those of its dry run."}
              done: {type: integer}
              skipped: {type: integer, description: Held by a consumer or gone meanwhile.}
              refused: {type: integer, description: Refused by the target and left in place.}
              replaced: {type: integer, description: "The messages that a move replaces under its target's last_value_by, its own included."}
              cancelled: {type: integer, description: Not reached because the plan was cancelled. Absent if there are none.}
              plan: {type: string, description: From a dry run. It holds the real run to what was counted.}
              refusals:
                type: array
                description: The first 100 of those.
                items:
                  type: object
                  required: [id, reason]
                  properties:
                    id: {type: string}
                    reason: {type: string}

  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code:
          type: string
          description: Each has one status, which is 400, 401, 403, 404, 405, 409, 409, 409, 412, 413, 429, 500, 503 or 507 in this order.
          enum: [invalid, unauthenticated, forbidden, not_found, method_not_allowed, conflict, stale_plan, unconfirmed, changed, too_large, too_many_requests, internal, unavailable, exhausted]
        message: {type: string, description: For people. It may have several lines and a caret.}
        positions:
          type: array
          description: The places of mistakes in an expression or a definition text.
          items:
            type: object
            required: [source, line, column, message]
            properties:
              source: {type: string, description: "`sp`, `of`, `expression`, `definitions` or `earlier definition`."}
              line: {type: integer, description: From 1.}
              column: {type: integer, description: "From 1, in code points."}
              message: {type: string}

    Cluster:
      type: object
      required: [leader, nodes, term]
      properties:
        leader: {type: string, nullable: true}
        term: {type: integer, description: The number of the latest election.}
        problem: {type: string, description: "Why this node cannot serve clients, and which peers cannot work with it."}
        nodes:
          type: array
          items:
            type: object
            required: [name, address, role, reachable, lag]
            properties:
              name: {type: string}
              address: {type: string}
              role: {type: string, enum: [leader, standby, learner], description: A learner does not vote until it has caught up.}
              reachable: {type: boolean}
              lag: {type: integer, nullable: true, description: How many committed entries of the log it lacks.}
              last_entry: {type: integer, description: "The number of the last entry in its log, if it runs."}

    User:
      type: object
      required: [name, has_password, rights, limits, etag]
      properties:
        etag: {type: string, description: "The user's version, for If-Match."}
        name: {type: string}
        has_password: {type: boolean}
        rights: {$ref: "#/components/schemas/UserRights"}
        limits: {$ref: "#/components/schemas/UserLimits"}

    UserChange:
      type: object
      description: The password and the limits stay as they are unless they are given.
      required: [rights]
      properties:
        password: {type: string, minLength: 1}
        no_password: {type: boolean, description: The user logs in only by client certificate.}
        rights: {$ref: "#/components/schemas/UserRights"}
        limits: {$ref: "#/components/schemas/UserLimits"}

    UserRights:
      type: object
      description: Name patterns, in which `*` stands for any run of characters. A list that is absent allows nothing.
      properties:
        send: {type: array, items: {type: string}}
        receive: {type: array, items: {type: string}}
        define: {type: array, items: {type: string}}

    UserLimits:
      type: object
      description: What the user may have open at a time. One that is absent or 0 is the broker's.
      properties:
        connections: {type: integer, minimum: 0}
        links: {type: integer, minimum: 0}
        views: {type: integer, minimum: 0, description: Distinct SP/OF pairs.}

    Overview:
      type: object
      required: [version, started, clustered, user, connections, store_bytes, store_full, views, view_bytes, rights]
      properties:
        version: {type: string}
        started: {type: string, format: date-time}
        clustered: {type: boolean, description: Whether the broker runs on a cluster.}
        user: {type: string, description: Empty for an anonymous caller.}
        connections: {type: integer}
        store_bytes: {type: integer, description: The size of the store's file.}
        store_full: {type: boolean, description: "Whether the store refused the latest write for lack of room, and still would."}
        views: {type: integer, description: Live SP/OF pairs.}
        view_bytes: {type: integer}
        rights:
          type: object
          description: For `send`, `receive` and `define`, on which names the caller has that right.
          required: [send, receive, define]
          additionalProperties: {type: string, enum: [all, some, none]}

    Definition:
      type: object
      required: [kind, name, text, etag, may_define]
      properties:
        kind: {type: string, enum: [type, defaults, queue, topic, view]}
        name: {type: string}
        text: {type: string}
        etag: {type: string, description: "Its version, for If-Match."}
        may_define: {type: boolean, description: Whether the caller has the right to change or drop it.}

    Type:
      type: object
      description: The nodes and checks of a subtype include those that it inherits.
      required: [name, text, root, nodes, checks, may_define]
      properties:
        name: {type: string}
        text: {type: string, description: "Its definition, with its comments."}
        may_define: {type: boolean}
        extends: {type: string, description: The parent of a subtype.}
        root: {type: string, description: The name of the root node.}
        nodes:
          type: array
          description: The root first. References may form cycles.
          items:
            type: object
            required: [name, open, fields]
            properties:
              name: {type: string}
              open: {type: boolean, description: Whether a body may hold other fields too.}
              fields: {type: array, items: {$ref: "#/components/schemas/Field"}}
        checks:
          type: array
          items:
            type: object
            required: [text, inherited]
            properties:
              text: {type: string, description: The condition.}
              inherited: {type: boolean}

    Field:
      type: object
      description: In a list or map, kind, values, unit, target, min and max are those of the innermost items.
      required: [name, declaration, kind, optional, list, inherited]
      properties:
        name: {type: string}
        declaration: {type: string, description: What follows the colon in a definition.}
        kind: {type: string, enum: [INTEGER, REAL, DECIMAL, STRING, ENUM, BOOLEAN, BINARY, IDENT, DATE, ANY, REFERENCE]}
        optional: {type: boolean}
        list: {type: boolean, description: "Whether it can hold more than one value, as a map can too."}
        inherited: {type: boolean}
        layers:
          type: array
          description: Each LIST OF and MAP OF, the outermost first.
          items:
            type: object
            required: [kind, optional_items]
            properties:
              kind: {type: string, enum: [LIST, MAP]}
              optional_items: {type: boolean}
        values: {type: array, items: {type: string}, description: Of an ENUM.}
        unit: {type: string, enum: [SECONDS, MILLISECONDS, MICROSECONDS], description: Of a DATE that also takes a number.}
        target: {type: string, description: The node of a reference.}
        min: {type: integer, description: Of a reference.}
        max: {type: integer, description: Of a reference. Absent if unbounded.}

    Queue:
      description: A topic's counts are the sums over its subscriptions. A view's are those of its queue.
      allOf:
        - $ref: "#/components/schemas/Counts"
        - type: object
          required: [name, kind, durable, temporary, types, rights]
          properties:
            name: {type: string}
            kind: {type: string, enum: [queue, topic, view]}
            durable: {type: boolean}
            temporary: {type: boolean}
            types: {type: array, items: {type: string}, description: Empty if it is untyped.}
            default_type: {type: string, description: "The type of a send, or of an expression, that names none. Absent if it is untyped, or its type is ambiguous."}
            definition: {type: string, description: Absent for a temporary node and a generated dead-letter queue.}
            from: {type: string, description: The queue of a view.}
            sp: {type: string, description: Of a view.}
            of: {type: string, description: Of a view.}
            rights:
              type: object
              description: For `send`, `receive` and `define`, whether the caller has that right on it.
              required: [send, receive, define]
              additionalProperties: {type: boolean}
            counts_hidden: {type: boolean, description: "True for a view of a queue that the caller has no right to. Its counts are then 0, but for its consumers."}
            dead_letter: {type: string, description: "Where its dead letters go. That queue may not exist yet. Absent if they are discarded, and for a dead-letter queue that has no definition."}
            dead_letter_of: {type: array, items: {type: string}, description: The nodes whose dead letters come here.}
            options:
              description: What it sets or inherits. Its other options have their built-in values.
              type: array
              items:
                type: object
                required: [name, value]
                properties:
                  name: {type: string}
                  value: {type: string, description: As a SET writes it.}
                  defaults: {type: string, description: The pattern of the DEFAULTS that it comes from. Absent if the node sets it.}
                  unused: {type: string, description: Why an inherited value has no effect here.}
            fed_by:
              description: The FROM clauses of a queue.
              type: array
              items:
                type: object
                required: [topic, pattern]
                properties:
                  topic: {type: string}
                  pattern: {type: boolean, description: Whether the topic is a pattern.}
                  where: {type: string}
            feeds: {type: array, items: {type: string}, description: "The queues that a topic feeds, as far as the caller may see them."}
            subscriptions:
              type: array
              items:
                allOf:
                  - $ref: "#/components/schemas/Counts"
                  - type: object
                    required: [id, name, durable, shared]
                    properties:
                      id: {type: string}
                      name: {type: string, description: Empty for a plain subscriber.}
                      container: {type: string}
                      durable: {type: boolean}
                      shared: {type: boolean}
                      sp: {type: string}
                      selector: {type: string}

    Counts:
      type: object
      required: [messages, waiting, unsettled, scheduled, damaged, dead_letters, bytes, oldest_age_seconds, consumers, producers, totals, rates]
      properties:
        messages: {type: integer, description: waiting + unsettled + scheduled + damaged.}
        waiting: {type: integer}
        unsettled: {type: integer}
        scheduled: {type: integer, description: Waiting for a delivery time or a retry.}
        damaged: {type: integer, description: Found unreadable and kept from consumers.}
        dead_letters: {type: integer, description: Among the messages.}
        bytes: {type: integer}
        oldest_age_seconds: {type: number, description: Since the oldest message entered. 0 if there is none.}
        consumers: {type: integer}
        producers: {type: integer}
        totals: {$ref: "#/components/schemas/Events"}
        rates: {$ref: "#/components/schemas/Events"}

    Events:
      type: object
      description: As totals, since the broker started. As rates, per second over the last 5 whole seconds.
      required: [enqueued, delivered, acknowledged, rejected, dead_lettered, expired]
      properties:
        enqueued: {type: number}
        delivered: {type: number, description: Redeliveries included.}
        acknowledged: {type: number}
        rejected: {type: number, description: Sends that were refused.}
        dead_lettered: {type: number, description: "Messages that died here, whether kept or discarded."}
        expired: {type: number}

    State:
      type: string
      description: "`blocked` is waiting behind an earlier message of its group."
      enum: [waiting, blocked, unsettled, scheduled, damaged]

    Message:
      allOf:
        - $ref: "#/components/schemas/Content"
        - type: object
          required: [id, state, priority, enqueued, size, delivery_count]
          properties:
            id: {type: string, description: Names it in this queue.}
            state: {$ref: "#/components/schemas/State"}
            priority: {type: number, nullable: true}
            type: {type: string}
            enqueued: {type: string, format: date-time}
            size: {type: integer}
            delivery_count: {type: integer}
            expires: {type: string, format: date-time}
            due: {type: string, format: date-time}
            holder:
              type: object
              description: Who has an unsettled message. Absent if the caller may not see that consumer.
              required: [since, connection, remote, container, user, consumer]
              properties:
                since: {type: string, format: date-time, description: When it was delivered.}
                connection: {type: integer}
                remote: {type: string}
                container: {type: string}
                user: {type: string}
                consumer: {type: string}
                transaction: {type: string, description: The open transaction that has its outcome.}
            dead:
              type: object
              required: [reason, from]
              properties:
                reason: {type: string}
                from: {type: string}
                time: {type: string, format: date-time, description: Absent if it died under an older version of the broker.}
                subscription: {type: string, description: The subscription of that topic in which it died.}

    Content:
      type: object
      required: [body]
      properties:
        properties: {type: object, description: "The standard properties that are set, such as message_id and subject."}
        application_properties: {type: object}
        annotations: {type: object}
        body: {nullable: true, description: As `jpmq browse` prints it. Integers may need 64 bits.}
        omitted: {type: string, description: "Why the content is left out: it is too large, or cannot be read."}

    Selection:
      type: object
      description: An empty one selects every message.
      additionalProperties: false
      properties:
        type: {type: string}
        sp: {type: string}
        of: {type: string, description: The order in which a limit takes them. Without a limit it changes nothing.}
        dead_reason: {type: string, description: As for a browse.}
        dead_from: {type: string}
        params: {type: object, description: "The values of parameters, by name: numbers, strings, booleans and nulls."}
        ids: {type: array, minItems: 1, items: {type: string}}
        limit: {type: integer, minimum: 1}
        dry_run: {type: boolean, description: "Change nothing. A move still validates, but cannot foresee a full target."}
        plan: {type: string, description: "The `plan` of a dry run, in place of every other field. It works once."}

    Question:
      type: object
      additionalProperties: false
      required: [queue]
      properties:
        queue: {type: string, description: "A queue, topic or view."}
        type: {type: string}
        sp: {type: string}
        of: {type: string}
        params: {type: object, description: "The values of parameters, by name: numbers, strings, booleans and nulls."}
        expression:
          type: string
          description: Of any type. Without an SP and an OF, a condition is also taken as the SP, and another single value as the OF.
        sample:
          type: object
          description: A message to evaluate on, as for a send.
          additionalProperties: false
          required: [body]
          properties:
            body: {nullable: true}
            priority: {type: number}
            subject: {type: string}
            message_id: {type: string}
            application_properties: {type: object}

    Explanation:
      type: object
      required: [terms]
      properties:
        type: {type: string, description: "The message type, named or implied."}
        terms:
          type: array
          description: The expression, the SP and each key of the OF.
          items:
            type: object
            required: [role, text, type, many]
            properties:
              role: {type: string, enum: [expression, sp, of]}
              text: {type: string, description: Canonical.}
              type:
                type: string
                description: NUMBER is an INTEGER or a REAL, and ANY an application property or a part of an ANY field. An ENUM is a STRING.
                enum: [INTEGER, REAL, DECIMAL, STRING, BOOLEAN, BINARY, IDENT, DATE, NUMBER, ANY, "NULL"]
              many: {type: boolean}
              value: {nullable: true, description: "On the sample, if there is one. An array if it has many."}
        sample:
          type: object
          required: [priority, selected]
          properties:
            priority: {type: number, nullable: true}
            selected: {type: boolean, description: Whether the consumer would get it.}
        plan:
          type: object
          description: Absent for an expression alone that has many values.
          required: [strategy, reasons, messages, building]
          properties:
            strategy:
              type: string
              description: The queue's own order, an existing view, a new view, a new subscription, or no room for a new view.
              enum: [priority, view, scan, subscription, refused]
            reasons: {type: array, items: {type: string}, description: Sentences for people.}
            view: {type: string, description: What consumers of one type must have in common to share the view.}
            index: {type: string, description: "Describes the view, if it is an index that serves any constants."}
            messages: {type: integer, description: Those that a scan would evaluate.}
            building: {type: boolean, description: Whether the existing view is still being built.}

    Connection:
      type: object
      required: [id, remote, container, user, opened, consumers, producers, may_close]
      properties:
        id: {type: integer}
        remote: {type: string}
        container: {type: string}
        user: {type: string}
        opened: {type: string, format: date-time}
        consumers: {type: integer}
        producers: {type: integer}
        may_close: {type: boolean, description: Whether the caller may close it.}

    Held:
      type: array
      description: The first 10 of the messages counted in `holding`. A browse by consumer or transaction gives them all.
      items:
        type: object
        required: [id, since]
        properties:
          id: {type: string}
          since: {type: string, format: date-time, description: When it was delivered.}

    Transaction:
      type: object
      required: [id, connection, remote, container, user, may_close, since, queues]
      properties:
        id: {type: string}
        name: {type: string, description: Of one that was begun over `$txn`.}
        connection: {type: integer}
        remote: {type: string}
        container: {type: string}
        user: {type: string}
        may_close: {type: boolean, description: Whether the caller may close its connection.}
        since: {type: string, format: date-time, description: When it first sent or settled something.}
        queues:
          type: array
          items:
            type: object
            required: [queue, sends, holding, held]
            properties:
              queue: {type: string, description: The queue or topic.}
              view: {type: string}
              subscription: {type: string}
              sends: {type: integer}
              holding: {type: integer, description: The messages whose outcome it has.}
              held: {$ref: "#/components/schemas/Held"}

    Consumer:
      type: object
      required: [id, queue, connection, remote, container, user, browsing, credit, unsettled, holding, held, may_close]
      properties:
        id: {type: string}
        queue: {type: string, description: The queue or topic.}
        view: {type: string, description: The defined view that it attached to.}
        subscription: {type: string, description: The id of its subscription.}
        connection: {type: integer}
        remote: {type: string}
        container: {type: string}
        user: {type: string}
        type: {type: string}
        sp: {type: string}
        selector: {type: string}
        of: {type: string}
        params: {type: object, additionalProperties: {type: string}, description: "The values of its parameters as literals, by `$name`."}
        browsing: {type: boolean}
        credit: {type: integer}
        unsettled: {type: integer}
        holding: {type: integer, description: "The unsettled messages, and those whose outcome is in an open transaction."}
        held: {$ref: "#/components/schemas/Held"}
        may_close: {type: boolean, description: Whether the caller may close its connection.}

    Rejection:
      allOf:
        - $ref: "#/components/schemas/Content"
        - type: object
          required: [time, queue, reason, remote, container, user, size]
          properties:
            time: {type: string, format: date-time}
            queue: {type: string, description: "The name that it was sent to, which need not exist. Empty if the broker could not tell."}
            reason: {type: string}
            remote: {type: string}
            container: {type: string, description: Empty for a send over HTTP.}
            user: {type: string}
            size: {type: integer}
