openapi: 3.1.0
info:
  title: dagcast
  description: 'Plans workflows of Spark SQL, Python and ML tasks: their order, time and memory, before anything runs'
  license:
    name: Apache-2.0
    identifier: Apache-2.0
  version: 0.1.0
paths:
  /v1/workflows:
    get:
      tags:
      - Workflows
      summary: List the stored workflows
      operationId: list_workflows
      parameters:
      - name: name
        in: query
        description: Only workflows of this name.
        required: false
        schema:
          type: string
      - name: search
        in: query
        description: Only workflows whose name holds this text, in any letter case.
        required: false
        schema:
          type: string
      - name: status
        in: query
        description: Only workflows in this state.
        required: false
        schema:
          type: string
          enum:
          - queued
          - running
          - planned
          - failed
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          description: The most entries to return. A page never has more than 1000.
          default: 100
          maximum: 4294967295
          minimum: 1
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: Newest first
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_WorkflowEntry'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    post:
      tags:
      - Workflows
      summary: Plan a workflow
      description: |-
        The workflow is checked, stored and planned on a worker. If that takes more than a moment, the answer is 202, and
        `Location` is where to ask until the status is `planned` or `failed`.
      operationId: submit_workflow
      parameters:
      - name: dry_run
        in: query
        description: Plan at once, and store nothing.
        required: false
        schema:
          type: boolean
          default: false
      - name: Idempotency-Key
        in: header
        description: |-
          Makes a retry safe: a second request with the same key and body changes nothing, and one with the same key
          and another body is refused.
        required: false
        schema:
          type: string
          maxLength: 255
          minLength: 1
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WorkflowRequest'
        required: true
      responses:
        '200':
          description: The plan of a dry run
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DryRun'
        '201':
          description: Stored and finished
          headers:
            Location:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredWorkflow'
        '202':
          description: Stored and queued
          headers:
            Location:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WorkflowEntry'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/workflows/{id}:
    get:
      tags:
      - Workflows
      summary: Read a workflow's status and plan
      operationId: get_workflow
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The workflow
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredWorkflow'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - Workflows
      summary: Delete a workflow
      description: |-
        Its runs go with it, so it is refused while one of them has not ended. If it is still being planned, that
        stops.
      operationId: delete_workflow
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Deleted
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '409':
          description: A run has not ended
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/workflows/{id}/request:
    get:
      tags:
      - Workflows
      summary: Read a workflow as it was submitted
      description: Keys, passwords and tokens in it are masked. The read-only token sees no literals.
      operationId: get_workflow_request
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The request
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WorkflowRequest'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/optimizations:
    post:
      tags:
      - Workflows
      summary: Make a workflow faster or cheaper
      description: Searches the executors, each task's settings, what to cache and how many tasks run side by side. Nothing is stored.
      operationId: optimize
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/OptimizationRequest'
        required: true
      responses:
        '200':
          description: The changed workflow, and what each change saves
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OptimizationAnswer'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/sweeps:
    post:
      tags:
      - Workflows
      summary: Plan a workflow on clusters of several sizes
      description: Each gets its time, core-hours, price and verdict. Nothing is stored.
      operationId: sweep
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SweepRequest'
        required: true
      responses:
        '200':
          description: A point for each cluster, and the cheapest
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SweepAnswer'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/comparisons:
    post:
      tags:
      - Workflows
      summary: Compare a plan with its baseline
      description: This is the check of `dagcast plan --baseline`. Nothing is stored.
      operationId: compare_plans
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ComparisonRequest'
        required: true
      responses:
        '200':
          description: The changed tasks and the regressions
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Comparison'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/estimates/sql:
    post:
      tags:
      - Estimates
      summary: Estimate the rows and the time of a Spark SQL statement
      operationId: estimate_sql
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SqlEstimateRequest'
        required: true
      responses:
        '200':
          description: The estimate
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SqlEstimate'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/estimates/ml:
    post:
      tags:
      - Estimates
      summary: Estimate the time and the memory of an ML task, on scikit-learn and on Spark
      operationId: estimate_ml
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MlEstimateRequest'
        required: true
      responses:
        '200':
          description: The estimate
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MlEstimate'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/tables:
    get:
      tags:
      - Tables
      summary: List the tables
      operationId: list_tables
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          description: The most entries to return. A page never has more than 1000.
          default: 100
          maximum: 4294967295
          minimum: 1
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: By name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_TableEntry'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/tables/{name}:
    get:
      tags:
      - Tables
      summary: Read a table's statistics
      description: The answer never holds sampled rows, and can be sent back as a declaration.
      operationId: get_table
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      responses:
        '200':
          description: The table
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    put:
      tags:
      - Tables
      summary: Declare a table's statistics
      description: They replace all that was known of it.
      operationId: declare_table
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Table'
        required: true
      responses:
        '200':
          description: The table
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '412':
          $ref: '#/components/responses/Problem412'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - Tables
      summary: Delete a table's statistics
      operationId: delete_table
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      responses:
        '204':
          description: Deleted
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '412':
          $ref: '#/components/responses/Problem412'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    patch:
      tags:
      - Tables
      summary: Change some of a table's statistics
      description: |-
        The rest are kept. Columns are matched by name, and changed in the same way. For a table that was built from
        files, a new number of `rows` scales its columns' counts.
      operationId: change_table
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Table'
            example:
              columns:
              - max: 2026-03-31
                name: day
              rows: 20000000.0
        required: true
      responses:
        '200':
          description: The table
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '412':
          $ref: '#/components/responses/Problem412'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/tables/{name}/data:
    put:
      tags:
      - Tables
      summary: Build a table's statistics from files
      description: They replace all that was known of it, unless the upload fails. The files themselves are not kept.
      operationId: upload_table
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      - name: partition
        in: query
        description: |-
          A column that the file lacks, and its value, as in a folder's name: `day=2025-01-15`. Repeat it, or join
          several with `/`.
        required: false
        schema:
          type: array
          items:
            type: string
      - name: total_rows
        in: query
        description: Says that the file is only a sample of this many rows.
        required: false
        schema:
          type:
          - number
          description: A number of rows, which is whole in an answer.
          maximum: 9000000000000000000
          minimum: 0
      - name: size_bytes
        in: query
        description: The size on disk of all that the file stands for, such as `1e9` or `10g`.
        required: false
        schema:
          type:
          - number
          - string
          description: Bytes, which are whole in an answer. A request may also spell them `"10g"` or `"512 MiB"`.
          maximum: 9000000000000000000
          minimum: 0
          pattern: ^ *\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *([kmgtpKMGTP]([iI]?[bB])?|[bB])? *$
      - name: keep_sample
        in: query
        description: '`false` keeps no rows and no value that fewer than 20 rows hold, at some cost in accuracy.'
        required: false
        schema:
          type: boolean
          default: true
      - name: withhold
        in: query
        description: Columns of which no value is stored, separated by commas.
        required: false
        schema:
          type: array
          items:
            type: string
      - name: delimiter
        in: query
        description: 'CSV: the character between fields, where it should not be detected.'
        required: false
        schema:
          type: string
      - name: encoding
        in: query
        description: 'Text: such as `utf-16le` or `windows-1252`, where it should not be detected.'
        required: false
        schema:
          type: string
      - name: header
        in: query
        description: 'CSV: whether the first row names the columns, where that should not be detected.'
        required: false
        schema:
          type: boolean
      - name: skip_rows
        in: query
        description: 'CSV: the lines above the table, where they should not be detected.'
        required: false
        schema:
          type: integer
          description: A whole number. A request may also spell it `1e3`.
          maximum: 4294967295
          minimum: 0
      - name: decimal
        in: query
        description: 'CSV: the decimal mark, where it should not be detected.'
        required: false
        schema:
          type: string
          description: 'What separates a number''s whole part from its fraction: `1,234.5` or `1.234,5`.'
          enum:
          - point
          - comma
      - name: date_order
        in: query
        description: 'Text: how to read `01/02/2025`, where it should not be detected.'
        required: false
        schema:
          type: string
          description: Whether `01/02/2024` has its day first (`dmy`) or its month (`mdy`).
          enum:
          - dmy
          - mdy
      - name: 'null'
        in: query
        description: 'CSV: how null is spelled, where it should not be detected.'
        required: false
        schema:
          type: string
      - name: text_columns
        in: query
        description: 'CSV: columns that are text whatever they look like, separated by commas.'
        required: false
        schema:
          type: array
          items:
            type: string
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      requestBody:
        description: One file as the body, or several as a form
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/DataFile'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/DataForm'
        required: true
      responses:
        '200':
          description: The table
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadAnswer'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '412':
          $ref: '#/components/responses/Problem412'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    post:
      tags:
      - Tables
      summary: Add files to a table's statistics
      description: Files may be added side by side. The first one creates the table.
      operationId: append_to_table
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      - name: partition
        in: query
        description: |-
          A column that the file lacks, and its value, as in a folder's name: `day=2025-01-15`. Repeat it, or join
          several with `/`.
        required: false
        schema:
          type: array
          items:
            type: string
      - name: total_rows
        in: query
        description: Says that the file is only a sample of this many rows.
        required: false
        schema:
          type:
          - number
          description: A number of rows, which is whole in an answer.
          maximum: 9000000000000000000
          minimum: 0
      - name: size_bytes
        in: query
        description: The size on disk of all that the file stands for, such as `1e9` or `10g`.
        required: false
        schema:
          type:
          - number
          - string
          description: Bytes, which are whole in an answer. A request may also spell them `"10g"` or `"512 MiB"`.
          maximum: 9000000000000000000
          minimum: 0
          pattern: ^ *\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *([kmgtpKMGTP]([iI]?[bB])?|[bB])? *$
      - name: keep_sample
        in: query
        description: '`false` keeps no rows and no value that fewer than 20 rows hold, at some cost in accuracy.'
        required: false
        schema:
          type: boolean
          default: true
      - name: withhold
        in: query
        description: Columns of which no value is stored, separated by commas.
        required: false
        schema:
          type: array
          items:
            type: string
      - name: delimiter
        in: query
        description: 'CSV: the character between fields, where it should not be detected.'
        required: false
        schema:
          type: string
      - name: encoding
        in: query
        description: 'Text: such as `utf-16le` or `windows-1252`, where it should not be detected.'
        required: false
        schema:
          type: string
      - name: header
        in: query
        description: 'CSV: whether the first row names the columns, where that should not be detected.'
        required: false
        schema:
          type: boolean
      - name: skip_rows
        in: query
        description: 'CSV: the lines above the table, where they should not be detected.'
        required: false
        schema:
          type: integer
          description: A whole number. A request may also spell it `1e3`.
          maximum: 4294967295
          minimum: 0
      - name: decimal
        in: query
        description: 'CSV: the decimal mark, where it should not be detected.'
        required: false
        schema:
          type: string
          description: 'What separates a number''s whole part from its fraction: `1,234.5` or `1.234,5`.'
          enum:
          - point
          - comma
      - name: date_order
        in: query
        description: 'Text: how to read `01/02/2025`, where it should not be detected.'
        required: false
        schema:
          type: string
          description: Whether `01/02/2024` has its day first (`dmy`) or its month (`mdy`).
          enum:
          - dmy
          - mdy
      - name: 'null'
        in: query
        description: 'CSV: how null is spelled, where it should not be detected.'
        required: false
        schema:
          type: string
      - name: text_columns
        in: query
        description: 'CSV: columns that are text whatever they look like, separated by commas.'
        required: false
        schema:
          type: array
          items:
            type: string
      - name: Idempotency-Key
        in: header
        description: |-
          Makes a retry safe: a second request with the same key and body changes nothing, and one with the same key
          and another body is refused.
        required: false
        schema:
          type: string
          maxLength: 255
          minLength: 1
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      requestBody:
        description: One file as the body, or several as a form
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/DataFile'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/DataForm'
        required: true
      responses:
        '200':
          description: The whole table
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadAnswer'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '412':
          $ref: '#/components/responses/Problem412'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/tables/{name}/profile:
    put:
      tags:
      - Tables
      summary: Build a table's statistics from counts and samples
      description: |-
        For a table that is summarised on its own cluster, as `dagcast.profile` does in Spark. They replace all that was known
        of it.
      operationId: profile_table
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Profile'
        required: true
      responses:
        '200':
          description: The table
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Table'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '412':
          $ref: '#/components/responses/Problem412'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/tables/{name}/histograms:
    get:
      tags:
      - Tables
      summary: Read a table's columns in bins of equal width, for charts
      operationId: get_histograms
      parameters:
      - name: name
        in: path
        description: It ignores letter case, and may be dotted.
        required: true
        schema:
          type: string
        example: shop.orders
      responses:
        '200':
          description: The histograms
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Histograms'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/clusters:
    get:
      tags:
      - Clusters
      summary: List the clusters
      operationId: list_clusters
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          description: The most entries to return. A page never has more than 1000.
          default: 100
          maximum: 4294967295
          minimum: 1
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: By name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Cluster'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/clusters/{name}:
    get:
      tags:
      - Clusters
      summary: Read a cluster
      description: Every field has the value that estimates use, after the defaults and `spark_conf`.
      operationId: get_cluster
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      responses:
        '200':
          description: The cluster
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cluster'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    put:
      tags:
      - Clusters
      summary: Describe a cluster
      description: A cluster that exists keeps what it has learned.
      operationId: put_cluster
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Cluster'
        required: true
      responses:
        '200':
          description: The cluster
          headers:
            ETag:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cluster'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '412':
          $ref: '#/components/responses/Problem412'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - Clusters
      summary: Delete a cluster and its observations
      description: '`default` always exists, so it returns to the defaults instead.'
      operationId: delete_cluster
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      - name: If-Match
        in: header
        description: The `ETag` that was read. If another change has come since, the answer is 412 and nothing changes.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the answer is 412 and nothing changes if the name is taken.
        required: false
        schema:
          type: string
      responses:
        '204':
          description: Deleted
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '412':
          $ref: '#/components/responses/Problem412'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/clusters/{name}/observations:
    get:
      tags:
      - Clusters
      summary: List a cluster's observations
      operationId: list_observations
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          description: The most entries to return. A page never has more than 1000.
          default: 100
          maximum: 4294967295
          minimum: 1
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: Newest first
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_StoredObservation'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    post:
      tags:
      - Clusters
      summary: Teach a cluster from observed runs
      description: |-
        The answer comes once its models have learned. If one observation is refused, none is stored. ML runs also teach
        the other clusters.
      operationId: add_observations
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      - name: Idempotency-Key
        in: header
        description: |-
          Makes a retry safe: a second request with the same key and body changes nothing, and one with the same key
          and another body is refused.
        required: false
        schema:
          type: string
          maxLength: 255
          minLength: 1
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ObservationsRequest'
        required: true
      responses:
        '200':
          description: Learned
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Learned'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - Clusters
      summary: Make a cluster forget all its observations
      operationId: delete_observations
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      responses:
        '204':
          description: Deleted
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/clusters/{name}/observations/{id}:
    get:
      tags:
      - Clusters
      summary: Read an observation
      operationId: get_observation
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The observation
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredObservation'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - Clusters
      summary: Make a cluster forget one observation
      operationId: delete_observation
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Deleted
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/clusters/{name}/accuracy:
    get:
      tags:
      - Clusters
      summary: Report how well a cluster's times are predicted
      description: |-
        Errors are |actual − predicted| / actual, formula (12) of Xu et al. 2021, each measured on a run that the model
        had not learned from.
      operationId: get_accuracy
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
        example: default
      responses:
        '200':
          description: For each kind of observation
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClusterAccuracy'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/workflows/{id}/runs:
    post:
      tags:
      - Runs
      summary: Start a run of a planned workflow
      description: 'The service executes nothing: the driver that starts a run reports its events. The body may be empty.'
      operationId: begin_run
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: |-
          Makes a retry safe: a second request with the same key and body changes nothing, and one with the same key
          and another body is refused.
        required: false
        schema:
          type: string
          maxLength: 255
          minLength: 1
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunRequest'
        required: false
      responses:
        '201':
          description: The run
          headers:
            Location:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/runs:
    get:
      tags:
      - Runs
      summary: List the runs
      operationId: list_runs
      parameters:
      - name: workflow_id
        in: query
        description: Only runs of this workflow.
        required: false
        schema:
          type: string
      - name: workflow_name
        in: query
        description: Only runs of workflows of this name.
        required: false
        schema:
          type: string
      - name: status
        in: query
        description: Only runs in this state.
        required: false
        schema:
          type: string
          description: '`lost` means that the driver has been silent for too long. Its next report revives the run.'
          enum:
          - running
          - paused
          - succeeded
          - failed
          - cancelled
          - lost
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          description: The most entries to return. A page never has more than 1000.
          default: 100
          maximum: 4294967295
          minimum: 1
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: Newest first
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Run'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/runs/{id}:
    get:
      tags:
      - Runs
      summary: Inspect a run
      operationId: get_run
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The run, with its tasks
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - Runs
      summary: Delete a run
      description: The observations that it made stay.
      operationId: delete_run
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Deleted
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    patch:
      tags:
      - Runs
      summary: Pause, resume or cancel a run, or set its breakpoints
      operationId: change_run
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunChange'
        required: true
      responses:
        '200':
          description: The run, with its tasks
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/runs/{id}/events:
    post:
      tags:
      - Runs
      summary: Report what has happened in a run
      description: A finished task becomes an observation. The answer tells the driver whether to go on.
      operationId: report_events
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunEvents'
        required: true
      responses:
        '200':
          description: The run, without its tasks
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/history:
    get:
      tags:
      - Runs
      summary: List the reported runs
      description: They come from observations, and so from event logs and dbt's results, and from drivers.
      operationId: list_history
      parameters:
      - name: workflow_name
        in: query
        description: Only runs of this workflow.
        required: false
        schema:
          type: string
      - name: task
        in: query
        description: Only runs with this task. Each then has it in `tasks`.
        required: false
        schema:
          type: string
      - name: cluster
        in: query
        description: Only runs on this cluster.
        required: false
        schema:
          type: string
      - name: unusual
        in: query
        description: Only runs in which a task, or the `task`, failed or was unusual.
        required: false
        schema:
          type: boolean
          default: false
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          description: The most entries to return. A page never has more than 1000.
          default: 100
          maximum: 4294967295
          minimum: 1
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: The latest start first
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_ReportedRun'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/history/{id}:
    get:
      tags:
      - Runs
      summary: Compare a run with its prediction and with earlier runs
      description: |-
        Each task has its predicted and its usual time, the causes of a difference, its stages, and its operators with their
        predicted and actual rows.
      operationId: compare_run
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The run
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReportedRun'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
    delete:
      tags:
      - Runs
      summary: Delete a run from the history
      description: Later runs are no longer compared with it. Its observations are kept.
      operationId: delete_reported_run
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Deleted
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '404':
          $ref: '#/components/responses/Problem404'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/imports:
    post:
      tags:
      - Imports
      summary: Turn files that you have into request bodies
      description: |-
        A dbt manifest with its catalog and run results, a SQL script, a workflow in JSON or YAML, a Spark event log, a
        lake table's metadata, Parquet or ORC footers, the output of `DESCRIBE EXTENDED` or a Storm Flux file,
        told apart by content. Nothing is stored.
      operationId: import_files
      parameters:
      - name: name
        in: query
        description: The file's name or path, when it is the whole body. It names a table, and decides an ambiguous format.
        required: false
        schema:
          type: string
      - name: table
        in: query
        description: The name of the table that a lake's metadata, footers or `DESCRIBE` describe. By default it is taken from their paths.
        required: false
        schema:
          type: string
      - name: tests
        in: query
        description: 'dbt: make tasks of its tests too.'
        required: false
        schema:
          type: boolean
          default: false
      - name: threads
        in: query
        description: 'dbt: how many models run at once. By default, as many as in its run results, else one.'
        required: false
        schema:
          type: integer
          description: A whole number. A request may also spell it `1e3`.
          maximum: 4294967295
          minimum: 0
      - name: param
        in: query
        description: |-
          A value for `${name}` or `:name`, as in `day=2025-01-15`. Repeat it for more. What reads as a number or a
          boolean is one, unless it is in double quotes.
        required: false
        schema:
          type: array
          items:
            type: string
      requestBody:
        description: One file as the body, or several as a form
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/ImportFile'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/ImportForm'
        required: true
      responses:
        '200':
          description: What the files hold
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Import'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/placements:
    post:
      tags:
      - Placements
      summary: Place the executors of Storm topologies, or re-plan those that run
      operationId: place
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlacementRequest'
        required: true
      responses:
        '200':
          description: The placement
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Placement'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/placements/scale:
    post:
      tags:
      - Placements
      summary: Size Storm topologies for a rate or a latency, and place them
      operationId: scale
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlacementRequest'
            example:
              limits:
                max_latency_ms: 5
              nodes:
              - cpu: 800
                id: a
                memory_mb: 8192
                slots: 4
              topologies:
              - components:
                - id: events
                  kind: spout
                  rate_per_s: 2000
                - id: lookup
                  kind: bolt
                  service_ms: 2
                  tasks: 32
                name: enrich
                streams:
                - from: events
                  to: lookup
        required: true
      responses:
        '200':
          description: The new sizes, and their placement
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ScaledPlacement'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /v1/placements/simulate:
    post:
      tags:
      - Placements
      summary: Simulate a placement while rates change and nodes fail
      operationId: simulate
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PlacementRequest'
            example:
              current:
              - component: events
                executor: 0
                node: a
                slot: 0
                topology: enrich
              - component: lookup
                executor: 0
                node: a
                slot: 0
                topology: enrich
              failures:
              - at_seconds: 10
                node: a
              nodes:
              - cpu: 800
                id: a
                memory_mb: 8192
                recovery_seconds: 5
                slots: 4
              rates:
              - at_seconds: 40
                component: events
                rate_per_s: 600
                topology: enrich
              topologies:
              - components:
                - id: events
                  kind: spout
                  rate_per_s: 200
                - id: lookup
                  kind: bolt
                  service_ms: 2
                name: enrich
                streams:
                - from: events
                  to: lookup
        required: true
      responses:
        '200':
          description: What became of each topology
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Simulation'
        '400':
          $ref: '#/components/responses/Problem400'
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '408':
          $ref: '#/components/responses/Problem408'
        '413':
          $ref: '#/components/responses/Problem413'
        '422':
          $ref: '#/components/responses/Problem422'
        '429':
          $ref: '#/components/responses/Problem429'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
      security:
      - {}
      - token: []
  /healthz:
    get:
      tags:
      - Health
      summary: Check that the server is alive
      operationId: health
      responses:
        '200':
          description: Alive
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
  /readyz:
    get:
      tags:
      - Health
      summary: Check that the server is ready
      description: It is ready while the database answers, until it is told to stop. Otherwise the status is 503.
      operationId: readiness
      responses:
        '200':
          description: Ready
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
  /metrics:
    get:
      tags:
      - Health
      summary: Read the metrics
      description: Requests, queue depth, planning time, prediction error and unusual runs, in the OpenMetrics text that Prometheus scrapes.
      operationId: metrics
      responses:
        '200':
          description: The metrics
          content:
            application/openmetrics-text:
              schema:
                type: string
        '401':
          $ref: '#/components/responses/Problem401'
        '403':
          $ref: '#/components/responses/Problem403'
        '500':
          $ref: '#/components/responses/Problem500'
        '503':
          $ref: '#/components/responses/Problem503'
components:
  schemas:
    Accuracy:
      type: object
      description: |-
        How well a model predicted runs that it had not seen, by formula (12) of Xu et al. 2021:
        |actual − estimate| / actual.
      required:
      - observations
      properties:
        observations:
          type: integer
          description: The runs that the model remembers.
          minimum: 0
        mean_error:
          type:
          - number
          - 'null'
          format: double
          description: 0.2 is 20%. Null without observations.
        median_error:
          type:
          - number
          - 'null'
          format: double
          description: Unlike the mean, not moved by one absurd observation.
        sample:
          type: array
          items:
            $ref: '#/components/schemas/PredictedRun'
          description: At most 100 of the runs behind those errors, evenly picked.
    Alternative:
      type: object
      required:
      - switches
      - peak_bytes
      properties:
        switches:
          type: integer
          minimum: 0
        peak_bytes:
          $ref: '#/components/schemas/Bytes'
    Assignment:
      type: object
      description: Where one executor runs. `executor` and `slot` count from 0.
      required:
      - topology
      - component
      - executor
      - node
      - slot
      properties:
        topology:
          type: string
        component:
          type: string
        executor:
          $ref: '#/components/schemas/Count'
        node:
          type: string
        slot:
          $ref: '#/components/schemas/Count'
        variant:
          type:
          - string
          - 'null'
          description: 'For a component with `variants`. Default: the first.'
      additionalProperties: false
    Average:
      $ref: '#/components/schemas/Bytes'
      description: A number that keeps its fraction, and is not negative.
    Baseline:
      type: object
      required:
      - switches
      - peak_bytes
      - seconds
      properties:
        switches:
          type: integer
          minimum: 0
        peak_bytes:
          $ref: '#/components/schemas/Bytes'
        seconds:
          $ref: '#/components/schemas/Seconds'
    Baselines:
      type: object
      description: The same tasks, one after another, in the orders of Xu et al. 2021.
      required:
      - kahn
      - platform_first
      properties:
        kahn:
          $ref: '#/components/schemas/Baseline'
        platform_first:
          $ref: '#/components/schemas/Baseline'
    Bill:
      type: object
      description: What the cluster costs for the expected time.
      required:
      - core_hours
      properties:
        core_hours:
          type: number
          format: double
          description: The executors' cores, busy or not, times the hours for which they are held.
        price:
          type:
          - number
          - 'null'
          format: double
          description: Of the executors' and the driver's cores and memory. Only if the cluster has `prices`.
    Buckets:
      type: object
      description: As `CLUSTERED BY (columns) INTO count BUCKETS`.
      required:
      - count
      - columns
      properties:
        count:
          $ref: '#/components/schemas/Count'
        columns:
          type: array
          items:
            type: string
      additionalProperties: false
    Bytes:
      type:
      - number
      - string
      description: Bytes, which are whole in an answer. A request may also spell them `"10g"` or `"512 MiB"`.
      maximum: 9000000000000000000
      minimum: 0
      pattern: ^ *\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *([kmgtpKMGTP]([iI]?[bB])?|[bB])? *$
    BytesPerSecond:
      type:
      - number
      - string
      description: Bytes a second. A request may also spell them `"200m"`.
      maximum: 9000000000000000000
      minimum: 0
      pattern: ^ *\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *([kmgtpKMGTP]([iI]?[bB])?|[bB])? *$
    Cause:
      type: object
      required:
      - cause
      - text
      properties:
        cause:
          $ref: '#/components/schemas/CauseKind'
        text:
          type: string
          description: The figures that show it.
    CauseKind:
      type: string
      enum:
      - more_input
      - less_input
      - other_sql
      - join_strategy
      - skew
      - spill
      - fewer_executors
      - driver
    Change:
      type: object
      description: A saving is negative where the change costs more, as fewer executors do in time.
      required:
      - kind
      - text
      - seconds_saved
      - core_hours_saved
      properties:
        kind:
          $ref: '#/components/schemas/ChangeKind'
        text:
          type: string
        task:
          type:
          - string
          - 'null'
          description: The task that it changes, or whose finding it clears.
        spark_conf:
          oneOf:
          - $ref: '#/components/schemas/SparkConf'
            description: Spark SQL's settings go to the task, and the others to the cluster.
          - type: 'null'
        seconds_saved:
          type: number
          format: double
        core_hours_saved:
          type: number
          format: double
        price_saved:
          type:
          - number
          - 'null'
          format: double
          description: Only if the cluster has `prices`.
    ChangeKind:
      type: string
      enum:
      - fix
      - caching
      - executors
      - settings
      - side_by_side
    Cluster:
      type: object
      description: The machines that a workflow runs on. A node is one Spark executor.
      properties:
        name:
          type:
          - string
          - 'null'
          description: In answers; a request's is ignored.
          readOnly: true
        base:
          type:
          - string
          - 'null'
          description: 'In a request''s `cluster` only: the stored cluster to start from, with all that it has learned.'
        nodes:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Default 1.
          - type: 'null'
        cores_per_node:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Default 4.
          - type: 'null'
        cpu_speed:
          type:
          - number
          - 'null'
          format: double
          description: 'The speed of one core: 2 does the same work in half the time. Default 1, a core of a usual server.'
        storage:
          oneOf:
          - $ref: '#/components/schemas/Storage'
            description: Default `object_store` on Kubernetes, else `disk`.
          - type: 'null'
        executor_memory_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: The heap of one executor. Default 8 GiB.
          - type: 'null'
        driver_memory_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: Default 4 GiB.
          - type: 'null'
        python_memory_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: What one Python process may use. Default 8 GiB.
          - type: 'null'
        local_disk_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: The room for one executor's shuffle and spill files. Unknown by default.
          - type: 'null'
        spark_version:
          oneOf:
          - $ref: '#/components/schemas/Text'
            description: Such as `3.5` or `4.0.1`. Default 4.0.
          - type: 'null'
        disk_read_bytes_per_s:
          oneOf:
          - $ref: '#/components/schemas/Throughput'
            description: Default 200 MiB a second.
          - type: 'null'
        disk_write_bytes_per_s:
          oneOf:
          - $ref: '#/components/schemas/Throughput'
            description: Default 100 MiB a second.
          - type: 'null'
        network_bytes_per_s:
          oneOf:
          - $ref: '#/components/schemas/Throughput'
            description: Default 100 MiB a second.
          - type: 'null'
        switch_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: The fixed cost of a change of platform. Default 0.5.
          - type: 'null'
        startup_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: 'The wait for a new application and its executors, which a plan''s time includes once. Default 0: it is running.'
          - type: 'null'
        prices:
          oneOf:
          - $ref: '#/components/schemas/Prices'
            description: With them, plans have a `price`.
          - type: 'null'
        spark_conf:
          oneOf:
          - $ref: '#/components/schemas/SparkConf'
            description: A setting here wins over a field.
          - type: 'null'
        updated_at:
          type:
          - string
          - 'null'
          format: date-time
          description: In answers; a request's is ignored.
          readOnly: true
      additionalProperties: false
      examples:
      - cores_per_node: 4
        disk_read_bytes_per_s:
        - bytes_per_s: 400m
          parallelism: 1
        - bytes_per_s: 150m
          parallelism: 4
        executor_memory_bytes: 16g
        nodes: 10
        spark_conf:
          spark.sql.shuffle.partitions: '400'
    ClusterAccuracy:
      type: object
      description: How well a cluster's models predicted the runs that they had not seen.
      required:
      - sql
      - ml
      - tasks
      properties:
        sql:
          $ref: '#/components/schemas/Accuracy'
        ml:
          $ref: '#/components/schemas/Accuracy'
        tasks:
          $ref: '#/components/schemas/Accuracy'
          description: Each run of a workflow's task, against the prediction from its earlier runs.
      examples:
      - ml:
          mean_error: null
          median_error: null
          observations: 0
        sql:
          mean_error: 0.14
          median_error: 0.11
          observations: 120
        tasks:
          mean_error: 0.09
          median_error: 0.06
          observations: 31
    ClusterChoice:
      oneOf:
      - type: string
      - $ref: '#/components/schemas/Cluster'
      description: The name of a stored cluster, or a cluster for this request alone.
    Collect:
      type: string
      description: 'How the driver takes a result: `rows` as `collect()` does, `pandas` as `toPandas()`.'
      enum:
      - rows
      - pandas
    Column:
      type: object
      required:
      - name
      properties:
        name:
          type: string
        type:
          type:
          - string
          - 'null'
          description: A Spark SQL type. Only a change to a column that exists may leave it out.
        distinct:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: Without null.
          - type: 'null'
        nulls:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        min:
          oneOf:
          - $ref: '#/components/schemas/Value'
          - type: 'null'
        max:
          oneOf:
          - $ref: '#/components/schemas/Value'
          - type: 'null'
        average_bytes:
          oneOf:
          - $ref: '#/components/schemas/Average'
            description: Of a value in memory.
          - type: 'null'
        average_items:
          oneOf:
          - $ref: '#/components/schemas/Average'
            description: Of an array or a map.
          - type: 'null'
        size_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: This column's part of a columnar table's size on disk.
          - type: 'null'
        most_common:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/CommonValue'
        histogram:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Value'
          description: The rising bounds of buckets that each hold as many rows, the most common values' too.
      additionalProperties: false
    CommonValue:
      type: object
      required:
      - value
      - rows
      properties:
        value:
          $ref: '#/components/schemas/Value'
        rows:
          $ref: '#/components/schemas/Rows'
      additionalProperties: false
    ComparedFigures:
      type: object
      description: Of one step, or of a whole plan, whose `memory_bytes` are the most of any step. What is unknown is left out.
      properties:
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        price:
          type:
          - number
          - 'null'
          format: double
        memory_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
    ComparedOperator:
      type: object
      description: An operator of the plan that Spark ran. In a list, each comes before its inputs.
      required:
      - operator
      - depth
      properties:
        operator:
          type: string
        depth:
          $ref: '#/components/schemas/Count'
        table:
          type:
          - string
          - 'null'
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        predicted_rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: For scans, filters, joins, final aggregates and generators, if the run came with its query.
          - type: 'null'
    Comparison:
      type: object
      description: How a plan differs from its baseline.
      required:
      - passes
      - regressions
      - waived
      - tasks
      - before
      - after
      - verdict_before
      - verdict_after
      properties:
        passes:
          type: boolean
          description: Whether there is no regression.
        regressions:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: SQL that no longer resolves, new warnings and errors, and the tasks that have grown.
        waived:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: What would be a regression but for a waiver that comes with this change.
        tasks:
          type: array
          items:
            $ref: '#/components/schemas/TaskChange'
          description: The tasks that differ and those downstream, in the plan's order, and then those that are gone.
        before:
          $ref: '#/components/schemas/ComparedFigures'
        after:
          $ref: '#/components/schemas/ComparedFigures'
        verdict_before:
          $ref: '#/components/schemas/Verdict'
        verdict_after:
          $ref: '#/components/schemas/Verdict'
    ComparisonRequest:
      type: object
      description: A plan and its baseline, each as a dry run or a stored workflow gives it.
      required:
      - baseline
      - plan
      properties:
        baseline:
          type: object
        plan:
          type: object
        max_growth:
          type:
          - number
          - 'null'
          format: double
          description: How many times its baseline a task's rows, time or price may be. Default 2.
          minimum: 1
        fail_on:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Verdict'
          description: The verdicts of the new findings that count. By default, every warning and error does.
      additionalProperties: false
      examples:
      - baseline:
          findings: []
          plan:
            seconds: 60
            steps:
            - seconds: 60
              task: load
          verdict: fits
        plan:
          findings: []
          plan:
            seconds: 200
            steps:
            - seconds: 200
              task: load
          verdict: fits
    ComponentKind:
      type: string
      enum:
      - spout
      - bolt
    Cost:
      type: object
      description: Figures that override every estimate.
      properties:
        seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        output_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        memory_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: What the task needs beyond its inputs.
          - type: 'null'
        input_bytes:
          type:
          - object
          - 'null'
          description: 'For a parent of which only a part is read, that part: it is what moves between platforms or resources.'
          additionalProperties:
            $ref: '#/components/schemas/Bytes'
          propertyNames:
            type: string
        seconds_by_platform:
          type:
          - object
          - 'null'
          description: Wins over `seconds`.
          additionalProperties:
            $ref: '#/components/schemas/Seconds'
          propertyNames:
            type: string
        seconds_by_resource:
          type:
          - object
          - 'null'
          description: Wins over `seconds` divided by the resource's `speed`.
          additionalProperties:
            $ref: '#/components/schemas/Seconds'
          propertyNames:
            type: string
      additionalProperties: false
    Count:
      type: integer
      description: A whole number. A request may also spell it `1e3`.
      maximum: 4294967295
      minimum: 0
    DataFile:
      type: string
      format: binary
      description: Parquet, CSV or JSON Lines, plain or compressed, told apart by content.
      examples:
      - |
        order_id,status
        1,paid
        2,open
    DataForm:
      type: object
      description: Files of one table. If one of them is refused, none is stored.
      required:
      - file
      properties:
        file:
          type: array
          items:
            type: string
            format: binary
    DateOrder:
      type: string
      description: Whether `01/02/2024` has its day first (`dmy`) or its month (`mdy`).
      enum:
      - dmy
      - mdy
    DecimalMark:
      type: string
      description: 'What separates a number''s whole part from its fraction: `1,234.5` or `1.234,5`.'
      enum:
      - point
      - comma
    Detected:
      type: object
      description: How the uploaded file was read.
      required:
      - format
      properties:
        format:
          type: string
          description: '`parquet`, `csv` or `json`.'
          example: csv
        compression:
          type:
          - string
          - 'null'
        encoding:
          type:
          - string
          - 'null'
        delimiter:
          type:
          - string
          - 'null'
        header:
          type:
          - boolean
          - 'null'
          description: Whether a row names the columns.
        skip_rows:
          type:
          - integer
          - 'null'
          description: Lines above the header.
          minimum: 0
        decimal:
          oneOf:
          - $ref: '#/components/schemas/DecimalMark'
          - type: 'null'
        date_order:
          oneOf:
          - $ref: '#/components/schemas/DateOrder'
          - type: 'null'
        notes:
          type: array
          items:
            type: string
          description: Choices that the sender may want to check, such as a column of numbers that one stray word made text.
    Deviation:
      type: string
      description: Set for a task whose time is far outside its interval, or far from its usual one.
      enum:
      - slower
      - faster
    DryRun:
      allOf:
      - $ref: '#/components/schemas/PlanAnswer'
      - type: object
        required:
        - status
        properties:
          status:
            $ref: '#/components/schemas/WorkflowStatus'
            description: Always `planned`.
      description: A plan that is not stored.
    Effort:
      type: string
      description: How many steps a search may take. Default `normal`.
      enum:
      - low
      - normal
      - high
    Evidence:
      type: object
      description: What a predicted time rests on.
      required:
      - source
      - runs
      properties:
        source:
          $ref: '#/components/schemas/EvidenceSource'
        runs:
          type: integer
          description: The observed runs behind it.
          minimum: 0
    EvidenceSource:
      type: string
      description: |-
        `defaults`: no observed run. `other_clusters`: only runs elsewhere. `cluster`: runs of other work on this cluster.
        `own_runs`: runs of this very work.
      enum:
      - defaults
      - other_clusters
      - cluster
      - own_runs
    ExecutorMove:
      type: object
      required:
      - topology
      - component
      - executor
      - from
      - to
      properties:
        topology:
          type: string
        component:
          type: string
        executor:
          type: integer
          minimum: 0
        from:
          $ref: '#/components/schemas/WorkerSlot'
        to:
          $ref: '#/components/schemas/WorkerSlot'
    ExecutorVariant:
      type: object
      description: One way to run an executor, such as on a GPU. Fields that are left out come from the component.
      required:
      - name
      properties:
        name:
          type: string
        cpu:
          type:
          - number
          - 'null'
          format: double
        memory_mb:
          type:
          - number
          - 'null'
          format: double
        resources:
          type:
          - object
          - 'null'
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
        service_ms:
          type:
          - number
          - 'null'
          format: double
      additionalProperties: false
    FailedRun:
      type: object
      description: How a task's last run failed, as an event log shows it.
      required:
      - error
      properties:
        error:
          type: string
        spark_conf:
          oneOf:
          - $ref: '#/components/schemas/SparkConf'
            description: The settings that it ran with.
          - type: 'null'
      additionalProperties: false
    Finding:
      type: object
      description: Something to know about a query or a task before it runs.
      required:
      - code
      - severity
      - message
      properties:
        code:
          type: string
          description: Stable, for programs and waivers.
          example: missing_statistics
        severity:
          $ref: '#/components/schemas/Severity'
        verdict:
          $ref: '#/components/schemas/Verdict'
          description: What this finding alone leads to. An answer's verdict is the worst of its findings'.
        task:
          type:
          - string
          - 'null'
        tasks:
          type: array
          items:
            type: string
          description: All tasks that it stands for, if there are several. `task` is then the first, or absent.
        message:
          type: string
        fix:
          oneOf:
          - $ref: '#/components/schemas/Fix'
          - type: 'null'
    FindingCode:
      type: string
      description: The kind of a finding.
      enum:
      - broadcast_too_large
      - broadcast_timeout
      - result_too_large
      - python_memory
      - duckdb_memory
      - executor_memory
      - group_too_large
      - local_disk_full
      - memory_limit_exceeded
      - repeated_merge_keys
      - run_failed
      - unusual_run
      - skewed_join
      - skewed_shuffle
      - exploding_join
      - cross_join
      - low_parallelism
      - spill
      - too_many_partitions
      - small_files
      - many_distincts
      - wide_pivot
      - quadratic_window
      - repeated_value
      - merge_without_pruning
      - recomputed_view
      - cache_spill
      - outputs_spilled
      - ml_cache_spill
      - missing_statistics
      - guessed_input
      - missing_cost
      - missing_output_size
      - recursive_query
      - unknown_array_size
      - unknown_operator
      - unknown_algorithm
      - platform_not_modelled
      - runs_not_comparable
      - release_outputs
      - newer_than_statistics
      - unknown_function
      - truncated_plan
      - ignored_hint
      - assumed_parameters
      - growth
      - unknown_tables
      - unresolved_sql
      - not_compiled
      - incomplete_log
      - unsupported_feature
      - missing_file
      - skipped_statements
      - skipped_tests
      - skipped_nodes
      - skipped_runs
      - own_runs
      - log_summary
      - delta_version
      - unnamed_table
      - custom_grouping
    Fix:
      type: object
      description: What to do about a finding.
      required:
      - text
      properties:
        text:
          type: string
        spark_conf:
          type: object
          description: Settings that clear the finding.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: The predicted time of the query with those settings.
          - type: 'null'
    ForeignKey:
      type: object
      description: As `FOREIGN KEY (columns) REFERENCES table (table_columns)`.
      required:
      - columns
      - table
      - table_columns
      properties:
        columns:
          type: array
          items:
            type: string
        table:
          type: string
        table_columns:
          type: array
          items:
            type: string
      additionalProperties: false
    Grouping:
      type: string
      description: |-
        `all` copies a tuple to every executor and `global` sends it to the first. `fields` and `direct` follow
        `task_shares`, and `partial_key` halves their skew. `local_or_shuffle` stays in the sender's worker if it can.
      enum:
      - shuffle
      - local_or_shuffle
      - fields
      - partial_key
      - direct
      - all
      - global
    Growth:
      type: object
      description: What the changed workflow meets when all its tables grow by one factor.
      required:
      - tried_factor
      - limits
      - not_covered
      properties:
        tried_factor:
          type: number
          format: double
          description: The limits that are not listed hold up to this factor.
        limits:
          type: array
          items:
            $ref: '#/components/schemas/GrowthLimit'
          description: The nearest first.
        not_covered:
          type: array
          items:
            type: string
          description: The tasks whose figures are declared or unknown. They may meet a limit, or take longer, than is said here.
    GrowthLimit:
      type: object
      required:
      - limit
      - factor
      - text
      properties:
        limit:
          type: string
          description: '`deadline`, or the code of a finding that is `at_risk` or `fails`.'
        factor:
          type: number
          format: double
          description: The least factor that was seen to meet the limit.
        safe_factor:
          type:
          - number
          - 'null'
          format: double
          description: The greatest factor below that which was seen not to. Absent if today's data meets the limit.
        verdict:
          oneOf:
          - $ref: '#/components/schemas/Verdict'
          - type: 'null'
        task:
          type:
          - string
          - 'null'
        text:
          type: string
    Health:
      type: object
      required:
      - status
      - version
      properties:
        status:
          type: string
          example: ok
        version:
          type: string
          description: The server's version.
          example: 1.2.3
    Histogram:
      type: object
      description: The rows in bins of equal width, without null. Dates and times are milliseconds since 1970.
      required:
      - name
      - start
      - width
      - rows
      - exact
      properties:
        name:
          type: string
        start:
          type: number
          format: double
          description: The least value that the first bin can hold.
        width:
          type: number
          format: double
        rows:
          type: array
          items:
            $ref: '#/components/schemas/Rows'
        exact:
          type: boolean
          description: False if `rows` are scaled from a sample, or spread over the buckets of the column's `histogram`.
    Histograms:
      type: object
      required:
      - columns
      properties:
        columns:
          type: array
          items:
            $ref: '#/components/schemas/Histogram'
          description: One for each column of numbers, dates or times whose distribution is known.
    Import:
      type: object
      description: Request bodies for the other routes, which take them as they stand.
      required:
      - format
      - findings
      properties:
        format:
          $ref: '#/components/schemas/ImportFormat'
        workflow:
          oneOf:
          - $ref: '#/components/schemas/WorkflowRequest'
            description: For `POST /v1/workflows`. It declares the tables that it needs and that are not stored.
          - type: 'null'
        unresolved:
          type: array
          items:
            $ref: '#/components/schemas/Task'
          description: The tasks that `workflow` has without their SQL, since that cannot be resolved, as they would be with it.
        tables:
          type: object
          description: Each for `PUT /v1/tables/{name}`.
          additionalProperties:
            $ref: '#/components/schemas/Table'
          propertyNames:
            type: string
        cluster:
          oneOf:
          - $ref: '#/components/schemas/Cluster'
            description: For `PUT /v1/clusters/{name}`.
          - type: 'null'
        observations:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Observation'
          description: For `POST /v1/clusters/{name}/observations`. Each has a `key`, so posting it twice adds it once.
        topologies:
          type: array
          items:
            $ref: '#/components/schemas/Topology'
          description: For `POST /v1/placements`, beside your `nodes`.
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: What was left out or assumed, and why.
    ImportFile:
      type: string
      format: binary
      description: One file of any kind that can be imported.
      examples:
      - CREATE TABLE paid AS SELECT * FROM orders WHERE total > 0;
    ImportForm:
      type: object
      description: Files that belong together. A file's name may be a path, such as `orders/_delta_log/00000000000000000000.json`.
      required:
      - file
      properties:
        file:
          type: array
          items:
            type: string
            format: binary
    ImportFormat:
      type: string
      description: The kind of the files. If they are of several kinds, it is the one that is listed first.
      enum:
      - dbt
      - airflow
      - sql
      - workflow
      - event_log
      - flux
      - delta
      - iceberg
      - parquet
      - orc
      - describe
    JoinStrategy:
      type: string
      description: How Spark runs a join.
      enum:
      - broadcast_hash
      - sort_merge
      - shuffle_hash
      - broadcast_nested_loop
      - cartesian
    KeySample:
      type: object
      description: 'A correlated sample: every row whose key is not null and has an `xxhash64` priority under the rate.'
      required:
      - key
      - rate
      - sample
      properties:
        key:
          type: string
          description: A column's name.
        rate:
          type: number
          format: double
          description: Above 0, and at most 1.
        sample:
          type:
          - object
          - 'null'
          description: Up to 15,000 rows, in the form of the uniform sample.
          additionalProperties:
            type: array
            items:
              $ref: '#/components/schemas/Value'
          propertyNames:
            type: string
      additionalProperties: false
    Learned:
      type: object
      description: What a cluster knows after a batch of observations.
      required:
      - added
      - accuracy
      properties:
        added:
          type: integer
          format: int64
          description: |-
            The observations in the batch, less those with an `error` or whose `key` the cluster already had. A repeat under an
            `Idempotency-Key` adds nothing, and counts them all.
          minimum: 0
        accuracy:
          $ref: '#/components/schemas/ClusterAccuracy'
        runs:
          type: array
          items:
            $ref: '#/components/schemas/ReportedRun'
          description: The last 100 runs of named workflows that the batch reported, with their findings.
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: The tables whose statistics are missing, so that queries on them count only as runs of their tasks.
    LowerBound:
      type: object
      description: 'No plan gets below these: `switches` and `peak_bytes` without resources, `seconds` with them.'
      properties:
        switches:
          type:
          - integer
          - 'null'
          minimum: 0
        peak_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
    Measured:
      type: object
      description: What a driver has said of a task.
      properties:
        start_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: Since the run began.
          - type: 'null'
        seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        output_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        live_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        error:
          type:
          - string
          - 'null'
        details:
          oneOf:
          - $ref: '#/components/schemas/Value'
          - type: 'null'
    MeasuredExecutor:
      type: object
      description: The measurements of one executor. Executors that are not measured get the mean of their component.
      required:
      - topology
      - component
      - executor
      properties:
        topology:
          type: string
        component:
          type: string
        executor:
          $ref: '#/components/schemas/Count'
        in_per_s:
          type:
          - number
          - 'null'
          format: double
        out_per_s:
          type:
          - number
          - 'null'
          format: double
        service_ms:
          type:
          - number
          - 'null'
          format: double
          description: The time for one tuple, on the executor's node in `current`.
        cpu:
          type:
          - number
          - 'null'
          format: double
        queue_fill:
          type:
          - number
          - 'null'
          format: double
          description: From 0 to 1.
        backlog_tuples:
          type:
          - number
          - 'null'
          format: double
      additionalProperties: false
    MeasuredFlow:
      type: object
      description: |-
        Traffic between two components. The flows of a stream add up to all its traffic. If they name both executors, they
        also replace its grouping.
      required:
      - topology
      - from
      - to
      properties:
        topology:
          type: string
        from:
          type: string
        to:
          type: string
        from_executor:
          oneOf:
          - $ref: '#/components/schemas/Count'
          - type: 'null'
        to_executor:
          oneOf:
          - $ref: '#/components/schemas/Count'
          - type: 'null'
        tuples_per_s:
          type:
          - number
          - 'null'
          format: double
        bytes_per_s:
          type:
          - number
          - 'null'
          format: double
      additionalProperties: false
    Measurements:
      type: object
      description: Replaces declared rates, traffic and loads. Any part may be missing.
      properties:
        window_seconds:
          type:
          - number
          - 'null'
          format: double
          description: The time over which the rates were taken.
        executors:
          type: array
          items:
            $ref: '#/components/schemas/MeasuredExecutor'
        flows:
          type: array
          items:
            $ref: '#/components/schemas/MeasuredFlow'
      additionalProperties: false
    Metrics:
      type: object
      description: Spark's task metrics as they are predicted, summed over the query.
      required:
      - task_seconds
      - cpu_seconds
      - tasks
      - input_rows
      - input_bytes
      - shuffle_rows
      - shuffle_bytes
      - spill_bytes
      properties:
        task_seconds:
          $ref: '#/components/schemas/Seconds'
          description: '`executorRunTime`.'
        cpu_seconds:
          $ref: '#/components/schemas/Seconds'
          description: '`executorCpuTime`.'
        tasks:
          type: integer
          format: int64
          minimum: 0
        input_rows:
          $ref: '#/components/schemas/Rows'
          description: '`recordsRead`: after pruning, and before filters.'
        input_bytes:
          $ref: '#/components/schemas/Bytes'
        shuffle_rows:
          $ref: '#/components/schemas/Rows'
          description: Written to shuffles.
        shuffle_bytes:
          $ref: '#/components/schemas/Bytes'
          description: Written to shuffles, compressed.
        spill_bytes:
          $ref: '#/components/schemas/Bytes'
          description: '`diskBytesSpilled`.'
    Migration:
      type: object
      description: How keyed state reaches its new executors. Stock Storm moves no state, so there it shows what a change costs.
      required:
      - moved_bytes
      - pause_seconds
      - ranges
      - steps
      properties:
        moved_bytes:
          $ref: '#/components/schemas/Bytes'
        pause_seconds:
          type: number
          format: double
          description: The time that the busiest link needs for these bytes. It is the pause if nothing is copied in advance.
        ranges:
          type: array
          items:
            $ref: '#/components/schemas/TaskRange'
          description: The new task range of each executor of the stateful components.
        steps:
          type: array
          items:
            $ref: '#/components/schemas/MigrationStep'
          description: All `copy` steps, then `sync`, `switch` and `stop`. Only `switch` delays tuples.
    MigrationStep:
      type: object
      required:
      - action
      - topology
      - component
      - tasks
      - from
      - to
      - bytes
      properties:
        action:
          type: string
          description: '`copy` sends a snapshot, `sync` the changes since, `switch` reroutes the tuples, and `stop` drops the original.'
          enum:
          - copy
          - sync
          - switch
          - stop
        topology:
          type: string
        component:
          type: string
        tasks:
          type: array
          items:
            type: integer
            minimum: 0
          description: The first and the last task, counted from 0.
        from:
          $ref: '#/components/schemas/StateHolder'
        to:
          $ref: '#/components/schemas/StateHolder'
        bytes:
          $ref: '#/components/schemas/Bytes'
          description: The state of these tasks for `copy`, and 0 for the other actions.
    Ml:
      type: object
      description: Training or applying a model.
      required:
      - algorithm
      properties:
        algorithm:
          type: string
          description: |-
            `logistic_regression`, `linear_regression`, `decision_tree`, `random_forest`, `gradient_boosting`,
            `naive_bayes` or `kmeans`. Any other name is accepted, and learned from its runs.
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: A workflow's task may leave this to its input.
          - type: 'null'
        features:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: A workflow's task may leave this to its input.
          - type: 'null'
        phase:
          oneOf:
          - $ref: '#/components/schemas/Phase'
            description: Default `fit`.
          - type: 'null'
        params:
          type:
          - object
          - 'null'
          description: '`max_iter`, `trees`, `max_depth` and `k`. Any other name is accepted, and its effect is learned from runs.'
      additionalProperties: false
    MlEstimate:
      type: object
      description: The time and memory of an ML job on both platforms.
      required:
      - platform
      - platforms
      - verdict
      - findings
      - terms
      properties:
        platform:
          $ref: '#/components/schemas/MlPlatform'
          description: The faster one that fits.
        platforms:
          $ref: '#/components/schemas/MlPlatforms'
        verdict:
          $ref: '#/components/schemas/Verdict'
          description: On `platform`.
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
        terms:
          $ref: '#/components/schemas/MlTerms'
          description: |-
            Where the time goes on each platform: the seconds of each term of the formula, before anything is learned.
            The terms' names may change.
    MlEstimateRequest:
      type: object
      description: One ML job, and where it would run.
      required:
      - ml
      properties:
        ml:
          $ref: '#/components/schemas/Ml'
        cluster:
          oneOf:
          - $ref: '#/components/schemas/ClusterChoice'
          - type: 'null'
      additionalProperties: false
      examples:
      - ml:
          algorithm: random_forest
          features: 40
          params:
            max_depth: 8
            trees: 50
          rows: 2000000
    MlOnPlatform:
      allOf:
      - $ref: '#/components/schemas/Time'
      - type: object
        required:
        - memory_bytes
        - verdict
        - evidence
        properties:
          memory_bytes:
            $ref: '#/components/schemas/Bytes'
            description: 'With the data: in the one Python process, or summed over Spark''s executors.'
          verdict:
            $ref: '#/components/schemas/Verdict'
            description: On this platform.
          evidence:
            $ref: '#/components/schemas/Evidence'
    MlPlatform:
      type: string
      description: '`python` is scikit-learn in one process, and `spark` is MLlib on the whole cluster.'
      enum:
      - python
      - spark
    MlPlatforms:
      type: object
      required:
      - python
      - spark
      properties:
        python:
          $ref: '#/components/schemas/MlOnPlatform'
        spark:
          $ref: '#/components/schemas/MlOnPlatform'
    MlTerms:
      type: object
      required:
      - python
      - spark
      properties:
        python:
          type: object
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
        spark:
          type: object
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
    Model:
      type: string
      description: How rows and time of SQL are estimated.
      enum:
      - staged
      - classic
    Moment:
      type: string
      description: A date, or a time as in RFC 3339; without a zone, in UTC.
      examples:
      - 2025-01-15
      - 2025-01-15T06:00:00Z
    NodeFailure:
      type: object
      description: A node fails. Its executors do no work until it has recovered.
      required:
      - node
      - at_seconds
      properties:
        node:
          type: string
        at_seconds:
          type: number
          format: double
        recovery_seconds:
          type:
          - number
          - 'null'
          format: double
          description: 'Default: the node''s.'
      additionalProperties: false
    Objective:
      type: string
      description: |-
        `switches` and `memory` minimise that figure first and the other second. `balanced`, the default, is the lowest
        peak with no more switches than `platform_first` has.
      enum:
      - balanced
      - switches
      - memory
    Observation:
      type: object
      description: |-
        One run: of `sql`, of `ml` on a `platform`, or of a `task` of the workflow called `workflow_name`. With `sql`, those
        two only name the run in the history.
      required:
      - seconds
      properties:
        sql:
          type:
          - string
          - 'null'
        spark_plan:
          type:
          - string
          - 'null'
          description: 'In place of `sql`: what a DataFrame''s `explain` prints, or an event log''s `physicalPlanDescription`.'
        writes:
          type:
          - string
          - 'null'
          description: 'With `sql`: the table that the result replaced, if the query does not write one itself.'
        partitioned_by:
          type:
          - array
          - 'null'
          items:
            type: string
          description: 'With `writes`: the columns by which the written files were partitioned.'
        views:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/View'
          description: 'With `sql`: the DataFrames that it read by name.'
        database:
          type:
          - string
          - 'null'
          description: With `sql`, where names are looked up first. With `task`, the workflow's; left out, the run counts for all.
        tables:
          type:
          - object
          - 'null'
          description: 'With `sql`: tables for this observation only.'
          additionalProperties:
            $ref: '#/components/schemas/Table'
          propertyNames:
            type: string
        parameters:
          type:
          - object
          - 'null'
          description: 'With `sql`: values for `:name` and `${name}`.'
        as_of:
          oneOf:
          - $ref: '#/components/schemas/Moment'
            description: 'With `sql`: what `current_date()` was. Default `ran_at`.'
          - type: 'null'
        collect:
          oneOf:
          - $ref: '#/components/schemas/Collect'
            description: 'With `sql`: set if the result went to the driver, and `seconds` include that.'
          - type: 'null'
        ml:
          oneOf:
          - $ref: '#/components/schemas/Ml'
          - type: 'null'
        platform:
          type:
          - string
          - 'null'
          description: |-
            With `sql`: `spark`, the default, or `duckdb`. With `ml`: `python` or `spark`. With `task`: where it ran, if it
            has a choice.
        workflow_name:
          type:
          - string
          - 'null'
        task:
          type:
          - string
          - 'null'
        sql_digest:
          type:
          - string
          - 'null'
          description: 'With `task`: the XXH64 of its `sql` as it ran. The run is then never taken for one of other SQL.'
          pattern: ^[0-9a-fA-F]{16}$
        seconds:
          $ref: '#/components/schemas/Seconds'
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: The rows of the result.
          - type: 'null'
        output_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        metrics:
          oneOf:
          - $ref: '#/components/schemas/ObservedMetrics'
          - type: 'null'
        stages:
          type: array
          items:
            $ref: '#/components/schemas/ObservedStage'
        operators:
          type: array
          items:
            $ref: '#/components/schemas/ObservedOperator'
          description: With `sql`, their rows correct every query that shares a subplan with it.
        ran_at:
          oneOf:
          - $ref: '#/components/schemas/Moment'
            description: When the run began. Left out, it is taken to have just ended.
          - type: 'null'
        driver_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: The driver's time since the workflow's task before this one, or since its start. `seconds` leave it out.
          - type: 'null'
        driver_seconds_after:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: Likewise, from the end of the workflow's last task to its own.
          - type: 'null'
        run:
          type:
          - string
          - 'null'
          description: |-
            The same for all tasks of one run of a workflow, such as an application's id. Left out, the tasks of one request
            make one run, until one of them comes again.
        error:
          type:
          - string
          - 'null'
          description: 'With `task`: why it failed. The run is then listed in the history, and teaches nothing.'
        spark_conf:
          oneOf:
          - $ref: '#/components/schemas/SparkConf'
            description: Where the run's settings differed from the cluster's.
          - type: 'null'
        key:
          type:
          - string
          - 'null'
          description: Names this run. The cluster skips an observation whose key it already has.
      additionalProperties: false
    ObservationsRequest:
      type: object
      description: Runs that have ended, oldest first.
      required:
      - observations
      properties:
        observations:
          type: array
          items:
            $ref: '#/components/schemas/Observation'
      additionalProperties: false
      examples:
      - observations:
        - ml:
            algorithm: kmeans
            features: 11
            params:
              k: 20
            rows: 500000
          platform: spark
          seconds: 3.1
        - output_bytes: 2m
          seconds: 6.5
          task: report
          workflow_name: daily-revenue
    ObservedMetrics:
      type: object
      description: Spark's task metrics, summed over the run. They mean what those of an estimate do.
      properties:
        task_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        cpu_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        tasks:
          oneOf:
          - $ref: '#/components/schemas/Count'
          - type: 'null'
        input_rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        input_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        shuffle_rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        shuffle_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        spill_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
      additionalProperties: false
    ObservedOperator:
      type: object
      description: An operator of the plan that Spark ran. In a list, each comes before its inputs.
      required:
      - operator
      - depth
      properties:
        operator:
          type: string
          description: Spark's name for it, such as `SortMergeJoin`.
        depth:
          $ref: '#/components/schemas/Count'
          description: How many operators are above it.
        table:
          type:
          - string
          - 'null'
          description: A scan's table or path.
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: Its `number of output rows` or, for a shuffle, `shuffle records written`.
          - type: 'null'
        runtime_filter:
          type: boolean
          description: True if dynamic pruning or a Bloom filter drops rows here for a join further up.
      additionalProperties: false
    ObservedStage:
      type: object
      description: A stage that ran.
      required:
      - start_seconds
      - seconds
      - tasks
      properties:
        start_seconds:
          $ref: '#/components/schemas/Seconds'
          description: Since the run began.
        seconds:
          $ref: '#/components/schemas/Seconds'
        tasks:
          $ref: '#/components/schemas/Count'
        median_task_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        max_task_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        median_task_rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: The rows that a task read, from files and from shuffles.
          - type: 'null'
        max_task_rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        spill_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
      additionalProperties: false
    Obstacle:
      type: string
      description: What keeps a topology from its goal.
      enum:
      - tasks
      - key_skew
      - grouping
      - slow_executor
      - max_executors
      - cluster
      - latency
      - history
    Operator:
      type: object
      description: One operator of a query's plan, above its inputs.
      required:
      - operator
      - rows
      - bytes
      - seconds
      - basis
      - spark_bytes
      properties:
        operator:
          type: string
          description: '`query` at the top; below it `scan`, `filter`, `shuffle`, `sort_merge_join` and so on.'
        detail:
          type: string
          description: Its table or keys, and what Spark changes about it while it runs.
        rows:
          $ref: '#/components/schemas/Rows'
        bytes:
          $ref: '#/components/schemas/Bytes'
          description: The rows times the plain sum of their columns' widths.
        seconds:
          $ref: '#/components/schemas/Seconds'
          description: Its own part of the query's time, without its inputs'. All operators' seconds add up to the query's.
        basis:
          $ref: '#/components/schemas/RowBasis'
        spark_bytes:
          $ref: '#/components/schemas/Bytes'
          description: What Spark takes the size to be when it picks a join.
        stage:
          oneOf:
          - $ref: '#/components/schemas/StageCost'
            description: On the last operator of each stage.
          - type: 'null'
        flattened:
          type: boolean
          description: The plan is too deep for JSON parsers, so `inputs` lists all operators below this one, each before its own.
        inputs:
          type: array
          items:
            $ref: '#/components/schemas/Operator'
    OptimizationAnswer:
      type: object
      required:
      - workflow
      - before
      - after
      - changes
      - repeated_work
      - growth
      - notes
      - findings
      properties:
        workflow:
          $ref: '#/components/schemas/WorkflowRequest'
          description: With every change applied. Planning it gives `after`.
        currency:
          type:
          - string
          - 'null'
          description: Of every price, if the cluster's `prices` name it.
        before:
          $ref: '#/components/schemas/PlanSummary'
        after:
          $ref: '#/components/schemas/PlanSummary'
        changes:
          type: array
          items:
            $ref: '#/components/schemas/Change'
          description: Each is measured with those before it applied, so that the savings add up to `before` minus `after`.
        repeated_work:
          type: array
          items:
            $ref: '#/components/schemas/RepeatedWork'
          description: Advice that is not applied, since it changes the tasks' SQL. The greatest saving comes first.
        growth:
          $ref: '#/components/schemas/Growth'
        notes:
          type: array
          items:
            type: string
          description: What was left alone or not reached, and why.
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: Those of the changed workflow.
    OptimizationRequest:
      type: object
      description: With a deadline, the aim is the least price that meets it. Without one, it is the least time at no higher price.
      required:
      - workflow
      properties:
        workflow:
          $ref: '#/components/schemas/WorkflowRequest'
        deadline_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        max_nodes:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: The most executors that can be had. Default eight times the cluster's own, and at least 64, or with a deadline 1,000.
          - type: 'null'
        keep_executors:
          type:
          - boolean
          - 'null'
          description: Leaves the executors as they are, as on a cluster that others share.
      additionalProperties: false
      examples:
      - deadline_seconds: 300
        workflow:
          cluster:
            executor_memory_bytes: 32g
            nodes: 10
            prices:
              core_hour: 0.05
              gib_hour: 0.006
          tables:
            orders:
              columns:
              - distinct: 10000000
                name: customer_id
                type: bigint
              - name: total
                type: double
              rows: 2000000000
              size_bytes: 80g
          tasks:
          - id: spend
            sql: SELECT customer_id, sum(total) FROM orders GROUP BY customer_id
            writes: spend
    Page_Cluster:
      type: object
      required:
      - items
      properties:
        items:
          type: array
          items:
            type: object
            description: The machines that a workflow runs on. A node is one Spark executor.
            properties:
              name:
                type:
                - string
                - 'null'
                description: In answers; a request's is ignored.
                readOnly: true
              base:
                type:
                - string
                - 'null'
                description: 'In a request''s `cluster` only: the stored cluster to start from, with all that it has learned.'
              nodes:
                oneOf:
                - $ref: '#/components/schemas/Count'
                  description: Default 1.
                - type: 'null'
              cores_per_node:
                oneOf:
                - $ref: '#/components/schemas/Count'
                  description: Default 4.
                - type: 'null'
              cpu_speed:
                type:
                - number
                - 'null'
                format: double
                description: 'The speed of one core: 2 does the same work in half the time. Default 1, a core of a usual server.'
              storage:
                oneOf:
                - $ref: '#/components/schemas/Storage'
                  description: Default `object_store` on Kubernetes, else `disk`.
                - type: 'null'
              executor_memory_bytes:
                oneOf:
                - $ref: '#/components/schemas/Bytes'
                  description: The heap of one executor. Default 8 GiB.
                - type: 'null'
              driver_memory_bytes:
                oneOf:
                - $ref: '#/components/schemas/Bytes'
                  description: Default 4 GiB.
                - type: 'null'
              python_memory_bytes:
                oneOf:
                - $ref: '#/components/schemas/Bytes'
                  description: What one Python process may use. Default 8 GiB.
                - type: 'null'
              local_disk_bytes:
                oneOf:
                - $ref: '#/components/schemas/Bytes'
                  description: The room for one executor's shuffle and spill files. Unknown by default.
                - type: 'null'
              spark_version:
                oneOf:
                - $ref: '#/components/schemas/Text'
                  description: Such as `3.5` or `4.0.1`. Default 4.0.
                - type: 'null'
              disk_read_bytes_per_s:
                oneOf:
                - $ref: '#/components/schemas/Throughput'
                  description: Default 200 MiB a second.
                - type: 'null'
              disk_write_bytes_per_s:
                oneOf:
                - $ref: '#/components/schemas/Throughput'
                  description: Default 100 MiB a second.
                - type: 'null'
              network_bytes_per_s:
                oneOf:
                - $ref: '#/components/schemas/Throughput'
                  description: Default 100 MiB a second.
                - type: 'null'
              switch_seconds:
                oneOf:
                - $ref: '#/components/schemas/Seconds'
                  description: The fixed cost of a change of platform. Default 0.5.
                - type: 'null'
              startup_seconds:
                oneOf:
                - $ref: '#/components/schemas/Seconds'
                  description: 'The wait for a new application and its executors, which a plan''s time includes once. Default 0: it is running.'
                - type: 'null'
              prices:
                oneOf:
                - $ref: '#/components/schemas/Prices'
                  description: With them, plans have a `price`.
                - type: 'null'
              spark_conf:
                oneOf:
                - $ref: '#/components/schemas/SparkConf'
                  description: A setting here wins over a field.
                - type: 'null'
              updated_at:
                type:
                - string
                - 'null'
                format: date-time
                description: In answers; a request's is ignored.
                readOnly: true
            additionalProperties: false
            examples:
            - cores_per_node: 4
              disk_read_bytes_per_s:
              - bytes_per_s: 400m
                parallelism: 1
              - bytes_per_s: 150m
                parallelism: 4
              executor_memory_bytes: 16g
              nodes: 10
              spark_conf:
                spark.sql.shuffle.partitions: '400'
        next_cursor:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page; null on the last.
    Page_ReportedRun:
      type: object
      required:
      - items
      properties:
        items:
          type: array
          items:
            type: object
            description: A run of a workflow, as observations, an event log, dbt's results or a driver have reported it.
            required:
            - id
            - workflow_name
            - cluster
            - status
            - started_at
            - seconds
            - tasks_total
            - tasks_unusual
            - findings
            properties:
              id:
                type: string
                description: A driver's run has the same id under `/v1/runs`.
              workflow_name:
                type:
                - string
                - 'null'
                description: Null for observations that name no workflow.
              cluster:
                type:
                - string
                - 'null'
              status:
                $ref: '#/components/schemas/RunStatus'
                description: Only a driver's run can be other than `succeeded` or `failed`.
              started_at:
                type: string
                format: date-time
              seconds:
                $ref: '#/components/schemas/Seconds'
                description: From the start of its first task to the end of its last.
              core_hours:
                type:
                - number
                - 'null'
                format: double
                description: Of its tasks. Time that several of them share counts once.
              price:
                type:
                - number
                - 'null'
                format: double
                description: At the cluster's `prices` when it was reported.
              currency:
                type:
                - string
                - 'null'
              tasks_total:
                type: integer
                format: int64
                minimum: 0
              tasks_unusual:
                type: integer
                format: int64
                description: Those that were far slower or faster than expected.
                minimum: 0
              findings:
                type: array
                items:
                  $ref: '#/components/schemas/Finding'
                description: '`run_failed` and `unusual_run`, for up to 20 tasks.'
              tasks:
                type:
                - array
                - 'null'
                items:
                  $ref: '#/components/schemas/ReportedTask'
                description: In the order of their start. A list has only the `task` that was asked for, without stages and operators.
        next_cursor:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page; null on the last.
    Page_Run:
      type: object
      required:
      - items
      properties:
        items:
          type: array
          items:
            type: object
            description: A run of a workflow.
            required:
            - id
            - workflow_id
            - workflow_name
            - cluster
            - status
            - created_at
            - updated_at
            - breakpoints
            - paused
            - stopping
            - predicted_seconds
            - elapsed_seconds
            - paused_seconds
            - remaining_seconds
            - tasks_finished
            - tasks_total
            properties:
              id:
                type: string
              workflow_id:
                type: string
              workflow_name:
                type:
                - string
                - 'null'
                description: Null if the workflow has no name; the run then produces no observations.
              cluster:
                type:
                - string
                - 'null'
                description: The stored cluster that learns from the run. Null if the workflow described one of its own.
              status:
                $ref: '#/components/schemas/RunStatus'
              created_at:
                type: string
                format: date-time
              updated_at:
                type: string
                format: date-time
              finished_at:
                type:
                - string
                - 'null'
                format: date-time
              breakpoints:
                type: array
                items:
                  type: string
                uniqueItems: true
              waiting_before:
                type:
                - string
                - 'null'
                description: 'While it is paused: the task before which the driver holds.'
              paused:
                type: boolean
                description: Whether the driver is to hold before its next task. A lost run may be paused too.
              stopping:
                type: boolean
                description: Whether the run has ended while its driver still works on a task, whose end it will report.
              predicted_seconds:
                $ref: '#/components/schemas/Seconds'
              elapsed_seconds:
                $ref: '#/components/schemas/Seconds'
              paused_seconds:
                $ref: '#/components/schemas/Seconds'
                description: The part of `elapsed_seconds` in which the run was paused and no task ran.
              remaining_seconds:
                $ref: '#/components/schemas/Seconds'
              tasks_finished:
                type: integer
                minimum: 0
              tasks_total:
                type: integer
                minimum: 0
              tasks:
                type:
                - array
                - 'null'
                items:
                  $ref: '#/components/schemas/RunTask'
                description: In the plan's order. Lists, and the answers to events, leave them out.
        next_cursor:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page; null on the last.
    Page_StoredObservation:
      type: object
      required:
      - items
      properties:
        items:
          type: array
          items:
            type: object
            required:
            - id
            - kind
            - created_at
            - observation
            properties:
              id:
                type: string
              kind:
                type: string
                description: '`sql`, `duckdb` for SQL that ran there, `ml` or `task`.'
              created_at:
                type: string
                format: date-time
              observation:
                type: object
                description: The observation as it was sent, with its secrets masked.
        next_cursor:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page; null on the last.
    Page_TableEntry:
      type: object
      required:
      - items
      properties:
        items:
          type: array
          items:
            type: object
            description: A table in a list.
            required:
            - name
            - updated_at
            properties:
              name:
                type: string
              rows:
                type:
                - integer
                - 'null'
                format: int64
              size_bytes:
                type:
                - integer
                - 'null'
                format: int64
              updated_at:
                type: string
                format: date-time
        next_cursor:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page; null on the last.
    Page_WorkflowEntry:
      type: object
      required:
      - items
      properties:
        items:
          type: array
          items:
            type: object
            description: A stored workflow, without its plan.
            required:
            - id
            - status
            - created_at
            properties:
              id:
                type: string
              name:
                type:
                - string
                - 'null'
              status:
                $ref: '#/components/schemas/WorkflowStatus'
              created_at:
                type: string
                format: date-time
              finished_at:
                type:
                - string
                - 'null'
                format: date-time
              verdict:
                oneOf:
                - $ref: '#/components/schemas/Verdict'
                  description: Present once the workflow is planned.
                - type: 'null'
              error:
                oneOf:
                - $ref: '#/components/schemas/Problem'
                  description: Why it failed. Lists leave this out.
                - type: 'null'
              redacted:
                type:
                - boolean
                - 'null'
                description: |-
                  True for the read-only token: the plan is made anew without rare values, and the request lacks its literals,
                  so it cannot be planned again. Lists leave this out.
        next_cursor:
          type:
          - string
          - 'null'
          description: The `cursor` of the next page; null on the last.
    Phase:
      type: string
      description: Whether a model is trained, or applied to rows.
      enum:
      - fit
      - predict
    Placement:
      type: object
      description: Where every executor goes, and what that is predicted to do.
      required:
      - assignments
      - unplaced
      - evicted
      - violations
      - predicted
      - changed
      - reason
      - moves
      - restarts
      properties:
        assignments:
          type: array
          items:
            $ref: '#/components/schemas/Assignment'
          description: Every executor, including those that do not move. A topology is placed completely or not at all.
        unplaced:
          type: array
          items:
            $ref: '#/components/schemas/UnplacedTopology'
        evicted:
          type: array
          items:
            type: string
          description: The running topologies that are to stop, so that others can run.
        violations:
          type: array
          items:
            $ref: '#/components/schemas/PlacementViolation'
        predicted:
          $ref: '#/components/schemas/PlacementPrediction'
        before:
          oneOf:
          - $ref: '#/components/schemas/PlacementPrediction'
            description: The prediction for `current`.
          - type: 'null'
        changed:
          type: boolean
          description: Whether `assignments` differs from `current`.
        reason:
          type: string
        moves:
          type: array
          items:
            $ref: '#/components/schemas/ExecutorMove'
          description: The executors of `current` that run elsewhere now, lost ones too.
        restarts:
          type: integer
          description: The running workers that an executor joins or leaves.
          minimum: 0
    PlacementLimits:
      type: object
      description: The search keeps these before it pursues its objective. What it cannot keep is in `violations`.
      properties:
        max_utilization:
          type:
          - number
          - 'null'
          format: double
          description: The share of a node's CPU that may be taken, from 0 to 1.
        max_imbalance:
          type:
          - number
          - 'null'
          format: double
          description: The largest gap between a node's CPU utilisation and the mean.
        max_executors_per_node:
          oneOf:
          - $ref: '#/components/schemas/Count'
          - type: 'null'
        max_latency_ms:
          type:
          - number
          - 'null'
          format: double
          description: The limit for each topology's critical path.
        max_recovery_seconds:
          type:
          - number
          - 'null'
          format: double
          description: The limit for each node on a critical path.
      additionalProperties: false
    PlacementObjective:
      type: string
      description: |-
        `throughput`, the default, relieves the busiest executor, CPU or link, and then cuts latency. `traffic` is the
        bytes between nodes, then between racks, then between workers; it also breaks the ties of the others.
      enum:
      - throughput
      - traffic
      - latency
      - nodes
      - energy
      - balance
      - recovery
    PlacementPrediction:
      type: object
      description: The steady state, at the rates that the spouts offer.
      required:
      - inter_node_bytes_per_s
      - inter_worker_bytes_per_s
      - nodes_used
      - max_utilization
      - imbalance
      - watts
      - recovery_seconds
      - topologies
      - nodes
      - links
      properties:
        inter_node_bytes_per_s:
          type: number
          format: double
        inter_worker_bytes_per_s:
          type: number
          format: double
          description: This includes the traffic between nodes.
        nodes_used:
          type: integer
          minimum: 0
        max_utilization:
          type: number
          format: double
          description: The highest CPU utilisation of any node.
        imbalance:
          type: number
          format: double
          description: The largest gap between a node's CPU utilisation and the mean, idle nodes included.
        watts:
          type: number
          format: double
          description: The power draw of the nodes in use.
        recovery_seconds:
          type: number
          format: double
          description: The longest recovery time of any node on a critical path.
        topologies:
          type: array
          items:
            $ref: '#/components/schemas/PredictedTopology'
          description: The topologies whose executors are all assigned.
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/PredictedNode'
        links:
          type: array
          items:
            $ref: '#/components/schemas/PredictedLink'
          description: The 500 busiest links between nodes, the busiest first. Empty if over 500 nodes are in use.
    PlacementRequest:
      type: object
      description: A Storm cluster, and the topologies to place on it.
      required:
      - nodes
      - topologies
      properties:
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/StormNode'
        topologies:
          type: array
          items:
            $ref: '#/components/schemas/Topology'
        strategy:
          oneOf:
          - $ref: '#/components/schemas/PlacementStrategy'
          - type: 'null'
        objective:
          oneOf:
          - $ref: '#/components/schemas/PlacementObjective'
          - type: 'null'
        effort:
          oneOf:
          - $ref: '#/components/schemas/Effort'
          - type: 'null'
        network:
          oneOf:
          - $ref: '#/components/schemas/StormNetwork'
          - type: 'null'
        owners:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/TopologyOwner'
        limits:
          oneOf:
          - $ref: '#/components/schemas/PlacementLimits'
          - type: 'null'
        evict:
          type:
          - boolean
          - 'null'
          description: Whether running topologies may be stopped for one that ranks higher. Default false.
        current:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Assignment'
          description: |-
            The running assignments. They do not move unless `rebalance` or `fill_workers` is given. An executor on an
            unknown node is lost, and is placed again.
        measured:
          oneOf:
          - $ref: '#/components/schemas/Measurements'
          - type: 'null'
        rebalance:
          oneOf:
          - $ref: '#/components/schemas/Rebalance'
          - type: 'null'
        fill_workers:
          type:
          - boolean
          - 'null'
          description: |-
            Whether a running topology whose loads are unknown may move executors to get the `workers` that it asks for, as
            under Storm's default scheduler. Default false.
        scale:
          oneOf:
          - $ref: '#/components/schemas/Scaling'
            description: For `/scale`.
          - type: 'null'
        history:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/TopologyConfiguration'
          description: 'For `/scale`: past runs, oldest first.'
        candidates:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/TopologyConfiguration'
          description: 'For `/scale`: the configurations that a `history` chooses among. By default, some are generated.'
        rates:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/SpoutRate'
          description: For `/simulate`, the changes of the spouts' rates. `/scale` sizes for each spout's highest.
        failures:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/NodeFailure'
          description: For `/simulate`.
        duration_seconds:
          type:
          - number
          - 'null'
          format: double
          description: For `/simulate`. Default 60.
      additionalProperties: false
      examples:
      - nodes:
        - cpu: 400
          id: a
          memory_mb: 4096
          slots: 4
        - cpu: 400
          id: b
          memory_mb: 4096
          slots: 4
        topologies:
        - components:
          - cpu: 50
            id: lines
            kind: spout
            parallelism: 2
            rate_per_s: 1000
          - cpu: 100
            id: split
            kind: bolt
            parallelism: 2
            selectivity: 10
            service_ms: 0.5
          - cpu: 100
            id: count
            kind: bolt
            parallelism: 2
            service_ms: 0.05
          name: word-count
          streams:
          - from: lines
            grouping: shuffle
            to: split
            tuple_bytes: 80
          - from: split
            grouping: fields
            to: count
            tuple_bytes: 20
          workers: 2
    PlacementRule:
      type: object
      required:
      - kind
      - components
      properties:
        kind:
          $ref: '#/components/schemas/RuleKind'
        components:
          type: array
          items:
            type: string
        level:
          oneOf:
          - $ref: '#/components/schemas/RuleLevel'
            description: Default `node`.
          - type: 'null'
        max:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: For `spread`. Default 1.
          - type: 'null'
      additionalProperties: false
    PlacementStrategy:
      type: string
      description: |-
        `search` is the default, and the only one that pursues the objective and keeps every rule and limit. `even`,
        `isolation`, `multitenant` and `resource_aware` are Storm's own schedulers; the others are published ones.
      enum:
      - search
      - even
      - isolation
      - multitenant
      - resource_aware
      - r_storm
      - slot_aware
      - stream_order
      - heaviest_pairs
      - partition
    PlacementViolation:
      type: object
      description: A capacity, rule or limit that the assignments break.
      required:
      - limit
      - value
      - allowed
      - message
      properties:
        limit:
          type: string
          description: |-
            The field that sets it: `cpu`, `memory_mb`, `resources`, `bandwidth_bytes_per_s`, `workers`, `worker_heap_mb`,
            `isolated_nodes`, `max_nodes`, a rule's kind, or one of `limits`.
        topology:
          type:
          - string
          - 'null'
        node:
          type:
          - string
          - 'null'
        value:
          type: number
          format: double
        allowed:
          type: number
          format: double
        message:
          type: string
    Plan:
      allOf:
      - $ref: '#/components/schemas/Time'
        description: From the first start to the last finish, without the tasks whose time is unknown.
      - $ref: '#/components/schemas/Bill'
      - $ref: '#/components/schemas/PlanDetails'
      - type: object
        required:
        - scheduler
        - order
        - switches
        - peak_bytes
        - baselines
        - steps
        properties:
          scheduler:
            $ref: '#/components/schemas/Scheduler'
          order:
            type: array
            items:
              type: string
            description: The tasks' ids, by their start.
          currency:
            type:
            - string
            - 'null'
            description: Of every `price`, if the cluster's `prices` name it.
          switches:
            type: integer
            description: The changes of platform along the order, skipping `any`. With resources, summed over them.
            minimum: 0
          peak_bytes:
            $ref: '#/components/schemas/Bytes'
            description: 'The most that is ever live: the running task''s output, and every output that an unfinished task will read.'
          memory_limit_bytes:
            oneOf:
            - $ref: '#/components/schemas/Bytes'
              description: The limit on live memory under which the plan was made, if there is one.
            - type: 'null'
          baselines:
            $ref: '#/components/schemas/Baselines'
          steps:
            type: array
            items:
              $ref: '#/components/schemas/Step'
      description: When and where each task runs, and what that takes.
    PlanAnswer:
      type: object
      description: What planning a workflow yields.
      required:
      - verdict
      - findings
      - tables
      - plan
      properties:
        verdict:
          $ref: '#/components/schemas/Verdict'
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: The most severe first. Of more than 20 of one kind, 5 are listed and one more counts them all.
        tables:
          type: array
          items:
            type: string
          description: The tables whose statistics were used.
        plan:
          $ref: '#/components/schemas/Plan'
    PlanDetails:
      type: object
      description: The fields that only some schedulers fill in.
      properties:
        switch_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: 'Without resources: the part of `seconds` that goes to changes of platform.'
          - type: 'null'
        move_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: 'Without resources: the part of `seconds` that goes to moving outputs between platforms.'
          - type: 'null'
        spill:
          oneOf:
          - $ref: '#/components/schemas/Spill'
          - type: 'null'
        lower_bound:
          oneOf:
          - $ref: '#/components/schemas/LowerBound'
          - type: 'null'
        optimal:
          type:
          - boolean
          - 'null'
          description: Whether it is proven that no plan is better. False does not mean that one is.
        alternatives:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Alternative'
          description: The trade-off that the search found, by rising switches. To get one, ask for `memory` with its `max_switches`.
        critical_path:
          type:
          - array
          - 'null'
          items:
            type: string
          description: 'With resources: tasks of which each waits for the one before, up to the last finish.'
    PlanSummary:
      allOf:
      - $ref: '#/components/schemas/Time'
      - $ref: '#/components/schemas/Bill'
      - type: object
        required:
        - verdict
        - nodes
        - cores_per_node
        - executor_memory_bytes
        properties:
          verdict:
            $ref: '#/components/schemas/Verdict'
          meets_deadline:
            type:
            - boolean
            - 'null'
            description: Whether `seconds` is within the deadline and counts every task, and nothing fails. Only with a deadline.
          nodes:
            $ref: '#/components/schemas/Count'
          cores_per_node:
            $ref: '#/components/schemas/Count'
          executor_memory_bytes:
            $ref: '#/components/schemas/Bytes'
    PlatformChoice:
      type: object
      description: Why an `auto` task runs where it does.
      required:
      - runner_up
      - difference_seconds
      properties:
        runner_up:
          type:
          - string
          - 'null'
          description: The next best platform; null if there is none.
        difference_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: How much longer the whole workflow would take with it.
          - type: 'null'
        ruled_out:
          type: object
          description: The platforms that were ruled out, each with the reason.
          additionalProperties:
            type: string
          propertyNames:
            type: string
    PredictedLink:
      type: object
      required:
      - from
      - to
      - bytes_per_s
      properties:
        from:
          type: string
        to:
          type: string
        bytes_per_s:
          type: number
          format: double
    PredictedNode:
      type: object
      description: The load of a node.
      required:
      - id
      - cpu
      - memory_mb
      - utilization
      - workers
      - executors
      - sent_bytes_per_s
      - received_bytes_per_s
      properties:
        id:
          type: string
        cpu:
          type: number
          format: double
        memory_mb:
          type: number
          format: double
        utilization:
          type: number
          format: double
          description: The share of its CPU in use.
        workers:
          type: integer
          minimum: 0
        executors:
          type: integer
          minimum: 0
        sent_bytes_per_s:
          type: number
          format: double
        received_bytes_per_s:
          type: number
          format: double
    PredictedRun:
      type: object
      description: A run's time, and what was predicted without knowing it.
      required:
      - predicted_seconds
      - seconds
      properties:
        predicted_seconds:
          $ref: '#/components/schemas/Seconds'
        seconds:
          $ref: '#/components/schemas/Seconds'
    PredictedTask:
      type: object
      description: What was predicted of a task, before the cluster had learned from this run.
      required:
      - seconds
      - seconds_low
      - seconds_high
      properties:
        seconds:
          $ref: '#/components/schemas/Seconds'
        seconds_low:
          $ref: '#/components/schemas/Seconds'
        seconds_high:
          $ref: '#/components/schemas/Seconds'
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        metrics:
          oneOf:
          - $ref: '#/components/schemas/ObservedMetrics'
          - type: 'null'
    PredictedTopology:
      type: object
      required:
      - name
      - throughput_per_s
      - latency_ms
      - critical_path
      properties:
        name:
          type: string
        throughput_per_s:
          type: number
          format: double
          description: The rate that the spouts can emit under back-pressure.
        latency_ms:
          type: number
          format: double
          description: Queueing, service and network along the critical path.
        critical_path:
          type: array
          items:
            type: string
          description: The components of the slowest path from a spout to a sink.
        bottleneck:
          type:
          - string
          - 'null'
          description: The component with the busiest executor. Null if no service time is known.
        bottleneck_node:
          type:
          - string
          - 'null'
          description: The node whose CPU or bandwidth holds the topology back, if one does.
    Prices:
      type: object
      description: What an hour costs. The prices cover the executors and the driver, with their memory overhead.
      required:
      - core_hour
      - gib_hour
      properties:
        core_hour:
          type: number
          format: double
          description: Of one core.
          maximum: 1000000000000
          minimum: 0
        gib_hour:
          type: number
          format: double
          description: Of one GiB of memory.
          maximum: 1000000000000
          minimum: 0
        currency:
          type:
          - string
          - 'null'
          description: Only a label, such as `USD`.
      additionalProperties: false
    Problem:
      type: object
      description: An error, as RFC 9457 has it.
      required:
      - type
      - title
      - status
      - code
      - detail
      properties:
        type:
          type: string
          description: 'Always `about:blank`: `code` tells problems apart.'
        title:
          type: string
          description: The name of the HTTP status.
        status:
          type: integer
          format: int32
          minimum: 0
        code:
          type: string
          description: A stable name for the problem, for programs to match on.
        detail:
          type: string
          description: The cause, for people.
        file:
          type:
          - string
          - 'null'
          description: The file that is at fault, in a request with several.
        pointer:
          type:
          - string
          - 'null'
          description: A JSON pointer into the request's body.
        line:
          type:
          - integer
          - 'null'
          format: int64
          description: The line, counted from 1, in the SQL or the file that is at fault, else in the body.
          minimum: 0
        column:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
        tasks:
          type: array
          items:
            type: string
          description: The tasks concerned; for a cycle, in its order.
        suggestion:
          type:
          - string
          - 'null'
          description: The nearest known name.
      examples:
      - code: unknown_table
        column: 15
        detail: there is no table `ordres`; did you mean `orders`?
        line: 1
        pointer: /tasks/0/sql
        status: 422
        suggestion: orders
        title: Unprocessable Entity
        type: about:blank
    Profile:
      type: object
      description: What a job has counted and sampled of a table that is too large to upload.
      required:
      - table
      - sample
      properties:
        table:
          $ref: '#/components/schemas/Table'
          description: |-
            Needs `rows`, and each column's `nulls` and `distinct`. A column's counts are exact if its `most_common` covers
            every row; otherwise its values spread as in the sample, from `min` to `max`.
        sample:
          type:
          - object
          - 'null'
          description: |-
            Up to 30,000 rows that each had the same chance, as a list for each column. A column may be left out. An array
            or a struct is a list, and a map is a list of pairs.
          additionalProperties:
            type: array
            items:
              $ref: '#/components/schemas/Value'
          propertyNames:
            type: string
        key_samples:
          type: array
          items:
            $ref: '#/components/schemas/KeySample'
          description: Up to three.
        keep_sample:
          type:
          - boolean
          - 'null'
          description: '`false` stores no sampled rows and no value that fewer than 20 rows hold.'
          default: true
        withhold:
          type: array
          items:
            type: string
          description: Columns of which no value is stored.
      additionalProperties: false
      examples:
      - sample:
          day:
          - 2025-01-01
          - 2025-01-01
          - 2025-01-02
          order_id:
          - 5120334
          - 77
          - 14200871
        table:
          columns:
          - distinct: 15000000
            max: 15000000
            min: 1
            name: order_id
            nulls: 0
            type: bigint
          - distinct: 2
            most_common:
            - rows: 9000000
              value: 2025-01-01
            - rows: 6000000
              value: 2025-01-02
            name: day
            nulls: 0
            type: date
          rows: 15000000
          size_bytes: 600m
          source_version: '41'
    Rebalance:
      type: object
      description: 'Lets running executors move: after the cooldown, if `current` breaks a limit or the objective gains enough.'
      properties:
        max_moves:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Lost executors count, but are placed whatever the budget.
          - type: 'null'
        max_restarts:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: The most running workers that may restart. A worker restarts when an executor joins or leaves it.
          - type: 'null'
        min_gain:
          type:
          - number
          - 'null'
          format: double
          description: The least gain that is worth a move, as a share of the objective's present value. Default 0.1.
        cooldown_seconds:
          type:
          - number
          - 'null'
          format: double
        since_last_seconds:
          type:
          - number
          - 'null'
          format: double
          description: The time since the last change. By default, longer than any cooldown.
      additionalProperties: false
    RepeatedWork:
      type: object
      description: A scan, join or aggregate that several tasks compute, and what computing it once would save.
      required:
      - text
      - tasks
      - rows
      - bytes
      - seconds_saved
      properties:
        text:
          type: string
        tasks:
          type: array
          items:
            type: string
        rows:
          $ref: '#/components/schemas/Rows'
        bytes:
          $ref: '#/components/schemas/Bytes'
          description: With all the columns that any of the tasks needs.
        seconds_saved:
          $ref: '#/components/schemas/Seconds'
          description: Of the tasks' own times. A workflow whose tasks run side by side gains less.
        price_saved:
          type:
          - number
          - 'null'
          format: double
    ReportedRun:
      type: object
      description: A run of a workflow, as observations, an event log, dbt's results or a driver have reported it.
      required:
      - id
      - workflow_name
      - cluster
      - status
      - started_at
      - seconds
      - tasks_total
      - tasks_unusual
      - findings
      properties:
        id:
          type: string
          description: A driver's run has the same id under `/v1/runs`.
        workflow_name:
          type:
          - string
          - 'null'
          description: Null for observations that name no workflow.
        cluster:
          type:
          - string
          - 'null'
        status:
          $ref: '#/components/schemas/RunStatus'
          description: Only a driver's run can be other than `succeeded` or `failed`.
        started_at:
          type: string
          format: date-time
        seconds:
          $ref: '#/components/schemas/Seconds'
          description: From the start of its first task to the end of its last.
        core_hours:
          type:
          - number
          - 'null'
          format: double
          description: Of its tasks. Time that several of them share counts once.
        price:
          type:
          - number
          - 'null'
          format: double
          description: At the cluster's `prices` when it was reported.
        currency:
          type:
          - string
          - 'null'
        tasks_total:
          type: integer
          format: int64
          minimum: 0
        tasks_unusual:
          type: integer
          format: int64
          description: Those that were far slower or faster than expected.
          minimum: 0
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: '`run_failed` and `unusual_run`, for up to 20 tasks.'
        tasks:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/ReportedTask'
          description: In the order of their start. A list has only the `task` that was asked for, without stages and operators.
    ReportedTask:
      type: object
      description: One task of a reported run.
      required:
      - task
      - started_at
      - seconds
      properties:
        task:
          type: string
        started_at:
          type: string
          format: date-time
        seconds:
          $ref: '#/components/schemas/Seconds'
        driver_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: 'The driver''s time outside `seconds`: since the task before it and, for the last task, until the end.'
          - type: 'null'
        idle_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: The part of `seconds` in which no stage ran.
          - type: 'null'
        skew_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: For how long stages waited for a task with far more rows than the others.
          - type: 'null'
        error:
          type:
          - string
          - 'null'
          description: Set if it failed. The read-only token does not see the text.
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: Of its result.
          - type: 'null'
        table_rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
            description: The rows of the tables that it reads, by their statistics at the time.
          - type: 'null'
        cores:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Of all executors.
          - type: 'null'
        core_hours:
          type:
          - number
          - 'null'
          format: double
          description: Of all its executors, for its time and the driver's.
        price:
          type:
          - number
          - 'null'
          format: double
          description: At the cluster's `prices` when it was reported.
        currency:
          type:
          - string
          - 'null'
        query:
          type:
          - string
          - 'null'
          description: Equal for runs of one query, whatever its constants.
        tables:
          type: array
          items:
            type: string
          description: Those that its operators scanned, sorted.
        joins:
          type: array
          items:
            type: string
          description: Spark's join operators, sorted.
        metrics:
          oneOf:
          - $ref: '#/components/schemas/ObservedMetrics'
          - type: 'null'
        predicted:
          oneOf:
          - $ref: '#/components/schemas/PredictedTask'
          - type: 'null'
        usual:
          oneOf:
          - $ref: '#/components/schemas/UsualRun'
          - type: 'null'
        unusual:
          oneOf:
          - $ref: '#/components/schemas/Deviation'
          - type: 'null'
        causes:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
          description: What differs from its usual run, or without one from its prediction, if its time does. The likeliest is first.
        stages:
          type: array
          items:
            $ref: '#/components/schemas/ObservedStage'
        operators:
          type: array
          items:
            $ref: '#/components/schemas/ComparedOperator'
    Resource:
      type: object
      description: Something that runs one task at a time. Spark tasks on different resources still share the workflow's cluster.
      required:
      - id
      properties:
        id:
          type: string
        speed:
          type:
          - number
          - 'null'
          format: double
          description: A task takes its seconds divided by this. Default 1.
          maximum: 1000000000
          minimum: 1e-9
        platforms:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The platforms that it serves. By default, all.
        pool:
          type:
          - string
          - 'null'
          description: The pool that it is a slot of. It runs that pool's tasks, and those that name no pool.
      additionalProperties: false
    Resources:
      oneOf:
      - $ref: '#/components/schemas/Count'
      - type: array
        items:
          $ref: '#/components/schemas/Resource'
      description: A list of resources, or a number of equal ones that serve all platforms and have the ids `r1`, `r2` and so on.
    RowBasis:
      type: string
      description: 'Where rows come from: exact counts, a sample, column statistics, or a guess for want of them.'
      enum:
      - exact
      - sample
      - statistics
      - guess
    Rows:
      type:
      - number
      description: A number of rows, which is whole in an answer.
      maximum: 9000000000000000000
      minimum: 0
    RuleKind:
      type: string
      description: |-
        `together`: one worker, node or rack holds all their executors. `apart`: none holds executors of two of them (or two
        executors, if one component is named). `spread`: none holds more than `max` executors of any one.
      enum:
      - together
      - apart
      - spread
    RuleLevel:
      type: string
      description: A scope that executors can share.
      enum:
      - worker
      - node
      - rack
    Run:
      type: object
      description: A run of a workflow.
      required:
      - id
      - workflow_id
      - workflow_name
      - cluster
      - status
      - created_at
      - updated_at
      - breakpoints
      - paused
      - stopping
      - predicted_seconds
      - elapsed_seconds
      - paused_seconds
      - remaining_seconds
      - tasks_finished
      - tasks_total
      properties:
        id:
          type: string
        workflow_id:
          type: string
        workflow_name:
          type:
          - string
          - 'null'
          description: Null if the workflow has no name; the run then produces no observations.
        cluster:
          type:
          - string
          - 'null'
          description: The stored cluster that learns from the run. Null if the workflow described one of its own.
        status:
          $ref: '#/components/schemas/RunStatus'
        created_at:
          type: string
          format: date-time
        updated_at:
          type: string
          format: date-time
        finished_at:
          type:
          - string
          - 'null'
          format: date-time
        breakpoints:
          type: array
          items:
            type: string
          uniqueItems: true
        waiting_before:
          type:
          - string
          - 'null'
          description: 'While it is paused: the task before which the driver holds.'
        paused:
          type: boolean
          description: Whether the driver is to hold before its next task. A lost run may be paused too.
        stopping:
          type: boolean
          description: Whether the run has ended while its driver still works on a task, whose end it will report.
        predicted_seconds:
          $ref: '#/components/schemas/Seconds'
        elapsed_seconds:
          $ref: '#/components/schemas/Seconds'
        paused_seconds:
          $ref: '#/components/schemas/Seconds'
          description: The part of `elapsed_seconds` in which the run was paused and no task ran.
        remaining_seconds:
          $ref: '#/components/schemas/Seconds'
        tasks_finished:
          type: integer
          minimum: 0
        tasks_total:
          type: integer
          minimum: 0
        tasks:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/RunTask'
          description: In the plan's order. Lists, and the answers to events, leave them out.
    RunChange:
      type: object
      description: What a user asks of a run. The driver obeys before its next task.
      properties:
        status:
          oneOf:
          - type: string
            enum:
            - running
            - paused
            - cancelled
          - type: 'null'
        breakpoints:
          type:
          - array
          - 'null'
          items:
            type: string
          description: Replaces the breakpoints.
      additionalProperties: false
      examples:
      - status: paused
    RunEvent:
      type: object
      required:
      - type
      properties:
        type:
          type: string
          description: |-
            `waiting` asks whether a task may start: it may unless the answer's status is `paused`, or the run has ended.
            `ended` says that the driver stops; a run that has not succeeded or failed by then is cancelled.
          enum:
          - waiting
          - started
          - finished
          - failed
          - ended
        task:
          type:
          - string
          - 'null'
          description: Needed by all but `ended`.
        platform:
          type:
          - string
          - 'null'
          description: Where the task ran, if not where it was planned.
        start_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: Since the run began. Left out, it follows from the time of the report.
          - type: 'null'
        seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        output_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
          - type: 'null'
        live_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: All that was held in memory after the task.
          - type: 'null'
        metrics:
          oneOf:
          - $ref: '#/components/schemas/ObservedMetrics'
            description: What Spark measured of the task. These four go to the history.
          - type: 'null'
        stages:
          type: array
          items:
            $ref: '#/components/schemas/ObservedStage'
        operators:
          type: array
          items:
            $ref: '#/components/schemas/ObservedOperator'
        cores:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Of all executors that it had, if not those of the plan.
          - type: 'null'
        error:
          type:
          - string
          - 'null'
          description: Cut to 8,000 bytes.
        cached:
          type: boolean
          description: The result came from a cache, so the time is not recorded as an observation.
        learn:
          type:
          - boolean
          - 'null'
          description: False if the time must not become an observation, as when the task had too few executors. Default true.
        details:
          oneOf:
          - $ref: '#/components/schemas/Value'
            description: Anything worth seeing when the run is inspected, such as the output's schema. At most 64 KiB.
          - type: 'null'
      additionalProperties: false
    RunEvents:
      type: object
      description: A driver's report. With no events, it only says that the driver is alive.
      required:
      - events
      properties:
        events:
          type: array
          items:
            $ref: '#/components/schemas/RunEvent'
          description: Oldest first. An event that is sent twice counts once.
      additionalProperties: false
      examples:
      - events:
        - task: spend
          type: started
        - output_bytes: 24m
          rows: 1000000
          seconds: 2.7
          task: spend
          type: finished
    RunRequest:
      type: object
      description: How a run begins.
      properties:
        breakpoints:
          type: array
          items:
            type: string
          description: The run pauses before each of these tasks.
        lost_after_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
            description: How long the driver may be silent. Default 60, at most 30 days.
          - type: 'null'
      additionalProperties: false
      examples:
      - breakpoints:
        - report
    RunStatus:
      type: string
      description: '`lost` means that the driver has been silent for too long. Its next report revives the run.'
      enum:
      - running
      - paused
      - succeeded
      - failed
      - cancelled
      - lost
    RunTask:
      allOf:
      - $ref: '#/components/schemas/Measured'
      - type: object
        required:
        - task
        - platform
        - status
        - predicted_seconds
        - predicted_output_bytes
        properties:
          task:
            type: string
          platform:
            type: string
          status:
            $ref: '#/components/schemas/TaskStatus'
          predicted_seconds:
            oneOf:
            - $ref: '#/components/schemas/Seconds'
              description: Null if the task had no cost.
            - type: 'null'
          predicted_seconds_low:
            oneOf:
            - $ref: '#/components/schemas/Seconds'
              description: The ends of its 80% interval, if it was estimated.
            - type: 'null'
          predicted_seconds_high:
            oneOf:
            - $ref: '#/components/schemas/Seconds'
            - type: 'null'
          predicted_output_bytes:
            $ref: '#/components/schemas/Bytes'
      description: 'One task of a run: the prediction, and what happened.'
    ScaledPlacement:
      allOf:
      - $ref: '#/components/schemas/Placement'
      - type: object
        required:
        - sizing
        - migration
        properties:
          sizing:
            type: array
            items:
              $ref: '#/components/schemas/Sizing'
            description: One for each topology.
          model:
            oneOf:
            - $ref: '#/components/schemas/SizingModel'
              description: The model of the first topology that has a history, or else of the first topology.
            - type: 'null'
          migration:
            $ref: '#/components/schemas/Migration'
      description: A placement of the topologies at their new sizes.
    Scaling:
      type: object
      properties:
        goal:
          oneOf:
          - $ref: '#/components/schemas/ScalingGoal'
          - type: 'null'
        target_utilization:
          type:
          - number
          - 'null'
          format: double
          description: The share of its time that a component's busiest executor should work. Default 0.7; with a `history`, 1.
        band:
          type:
          - number
          - 'null'
          format: double
          description: Nothing changes while every component is this near to the target. Default 0.2 for a topology that runs.
        catch_up_seconds:
          type:
          - number
          - 'null'
          format: double
          description: The time in which a measured backlog is to be cleared. Default 1800.
        max_executors:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: The most executors for each topology. No topology grows past an equal share of what the server's limits leave.
          - type: 'null'
      additionalProperties: false
    ScalingGoal:
      type: string
      description: '`fewest_resources`, the default, just meets the rate and the limits. The others use all that the cluster has.'
      enum:
      - fewest_resources
      - max_throughput
      - min_latency
    Scheduler:
      type: string
      description: |-
        `search` is the default. `kahn` and `platform_first` (Algorithm 1 of Xu et al. 2021) order tasks one after another;
        `heft`, `cpop` and `pets` need `resources`.
      enum:
      - search
      - kahn
      - platform_first
      - heft
      - cpop
      - pets
    Scheduling:
      type: object
      description: Without `resources`, tasks run one after another; with them, side by side for the earliest finish.
      properties:
        scheduler:
          oneOf:
          - $ref: '#/components/schemas/Scheduler'
          - type: 'null'
        objective:
          oneOf:
          - $ref: '#/components/schemas/Objective'
          - type: 'null'
        max_switches:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Comes before the objective. A request that no order found can meet is refused.
          - type: 'null'
        memory_limit_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: The plan has the fewest switches that fit, unless the objective is `memory`. If no order found fits, it spills.
          - type: 'null'
        effort:
          oneOf:
          - $ref: '#/components/schemas/Effort'
          - type: 'null'
        resources:
          oneOf:
          - $ref: '#/components/schemas/Resources'
          - type: 'null'
        bandwidth_bytes_per_s:
          oneOf:
          - $ref: '#/components/schemas/BytesPerSecond'
            description: The rate at which an output changes resource or platform. By default, the cluster's network.
          - type: 'null'
        spill_bytes_per_s:
          oneOf:
          - $ref: '#/components/schemas/BytesPerSecond'
            description: The rate at which an output is spilled, and read back. By default, those of the cluster's disks.
          - type: 'null'
      additionalProperties: false
    Seconds:
      type:
      - number
      description: Seconds.
      maximum: 9000000000000000000
      minimum: 0
    Severity:
      type: string
      enum:
      - info
      - warning
      - error
    ShuffleMode:
      type: string
      description: |-
        `even`, the default, spreads a shuffle over all receivers. `load_aware` is Storm 2's default: it keeps to the
        narrowest of worker, node, rack and cluster whose receivers can carry the load.
      enum:
      - even
      - load_aware
    SimulatedInterval:
      type: object
      description: A sixtieth of the simulated time.
      required:
      - at_seconds
      - offered_per_s
      - throughput_per_s
      - latency_ms
      - backlog_tuples
      - back_pressure
      properties:
        at_seconds:
          type: number
          format: double
          description: The time at which the interval ends.
        offered_per_s:
          type: number
          format: double
        throughput_per_s:
          type: number
          format: double
        latency_ms:
          type:
          - number
          - 'null'
          format: double
          description: The mean latency. Null if the spouts emitted nothing.
        backlog_tuples:
          type: number
          format: double
        back_pressure:
          type: number
          format: double
          description: The share of the interval in which the spouts were held back.
    SimulatedLatency:
      type: object
      description: The latency over all emitted tuples. All figures are 0 if there were none.
      required:
      - mean
      - p50
      - p99
      properties:
        mean:
          type: number
          format: double
        p50:
          type: number
          format: double
        p99:
          type: number
          format: double
    SimulatedTopology:
      type: object
      description: How one topology performed.
      required:
      - name
      - throughput_per_s
      - latency_ms
      - backlog_tuples
      - bottleneck
      - timeline
      properties:
        name:
          type: string
        throughput_per_s:
          type: number
          format: double
          description: The mean rate at which spout tuples were fully processed.
        latency_ms:
          $ref: '#/components/schemas/SimulatedLatency'
          description: The time from a spout to the end of the slowest path, without the wait in the source.
        backlog_tuples:
          type: number
          format: double
          description: The spout tuples that, at the end, still wait in the source or are on their way.
        bottleneck:
          type:
          - string
          - 'null'
          description: The component whose executor was busiest at any time. Null if no service time is known.
        bottleneck_node:
          type:
          - string
          - 'null'
          description: The node whose CPU or bandwidth held the topology back, if one did.
        timeline:
          type: array
          items:
            $ref: '#/components/schemas/SimulatedInterval'
    Simulation:
      type: object
      required:
      - topologies
      properties:
        topologies:
          type: array
          items:
            $ref: '#/components/schemas/SimulatedTopology'
    Sizing:
      type: object
      required:
      - topology
      - changed
      - parallelism
      - workers
      - queue_tuples
      - rate_per_s
      - capacity_per_s
      - utilization
      - bottleneck
      - reason
      - model
      properties:
        topology:
          type: string
        changed:
          type: boolean
        parallelism:
          type: object
          description: The executors of each component.
          additionalProperties:
            type: integer
            minimum: 0
          propertyNames:
            type: string
        workers:
          type: integer
          minimum: 0
        queue_tuples:
          type: integer
          minimum: 0
        rate_per_s:
          type: number
          format: double
          description: 'The rate that the sizes are for: the spouts'' rates, plus what clears the backlog in time.'
        capacity_per_s:
          type:
          - number
          - 'null'
          format: double
          description: The rate at which the busiest executor would be fully busy. Null if no service time is known.
        utilization:
          type: object
          description: The utilisation of each component's busiest executor at the new sizes.
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
        bottleneck:
          type:
          - string
          - 'null'
          description: The component with the busiest executor at the old sizes.
        obstacle:
          oneOf:
          - $ref: '#/components/schemas/Obstacle'
            description: Set if more executors will not help or are not available. `reason` has the figures and the fix.
          - type: 'null'
        reason:
          type: string
        model:
          $ref: '#/components/schemas/SizingModel'
    SizingModel:
      type: object
      description: The model that chose the sizes.
      required:
      - kind
      - features_used
      - holdout_error
      properties:
        kind:
          type: string
          description: '`queueing` or `learned`.'
        features_used:
          type: array
          items:
            type: string
          description: Those of the history's `features` that change a prediction.
        holdout_error:
          type:
          - number
          - 'null'
          format: double
          description: The mean relative error of throughput (else of latency) on runs that were left out of the fit.
        note:
          type:
          - string
          - 'null'
          description: Why a history was not used.
        features:
          type:
          - object
          - 'null'
          description: The chosen candidate's features.
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
        predicted:
          oneOf:
          - $ref: '#/components/schemas/TopologyFigures'
            description: The prediction for the chosen candidate.
          - type: 'null'
    SparkConf:
      type: object
      description: Spark settings. Those that change no estimate are accepted and ignored.
      additionalProperties:
        $ref: '#/components/schemas/Text'
      propertyNames:
        type: string
    Spill:
      type: object
      description: What it takes to stay within `memory_limit_bytes` where no order found does.
      required:
      - bytes
      - seconds
      - peak_bytes
      properties:
        bytes:
          $ref: '#/components/schemas/Bytes'
          description: Written to disk, as the steps' `spill` says.
        seconds:
          $ref: '#/components/schemas/Seconds'
          description: The part of the plan's `seconds` that goes to writing them and reading them back.
        peak_bytes:
          $ref: '#/components/schemas/Bytes'
          description: The most that is then in memory.
    SpoutRate:
      type: object
      description: A spout's rate, from some time on.
      required:
      - topology
      - component
      - rate_per_s
      properties:
        topology:
          type: string
        component:
          type: string
        at_seconds:
          type:
          - number
          - 'null'
          format: double
          description: Default 0.
        rate_per_s:
          type: number
          format: double
      additionalProperties: false
    SqlEstimate:
      allOf:
      - $ref: '#/components/schemas/Time'
      - type: object
        required:
        - rows
        - output_bytes
        - evidence
        - memory_bytes
        - metrics
        - join_strategies
        - tables
        - verdict
        - findings
        - plan
        properties:
          rows:
            $ref: '#/components/schemas/Rows'
          output_bytes:
            $ref: '#/components/schemas/Bytes'
            description: The rows times the plain sum of their columns' widths.
          evidence:
            $ref: '#/components/schemas/Evidence'
          memory_bytes:
            $ref: '#/components/schemas/Bytes'
            description: The most that the executors hold at once, summed over them.
          metrics:
            $ref: '#/components/schemas/Metrics'
          join_strategies:
            type: array
            items:
              $ref: '#/components/schemas/JoinStrategy'
            description: One for each join, as Spark would first plan it.
          tables:
            type: array
            items:
              type: string
            description: The tables whose statistics were used.
          verdict:
            $ref: '#/components/schemas/Verdict'
          findings:
            type: array
            items:
              $ref: '#/components/schemas/Finding'
          plan:
            $ref: '#/components/schemas/Operator'
      description: The rows and time of a query.
    SqlEstimateRequest:
      type: object
      description: One statement of Spark SQL or one DataFrame, and where it would run.
      properties:
        sql:
          type:
          - string
          - 'null'
        spark_plan:
          type:
          - string
          - 'null'
          description: 'In place of `sql`: what a DataFrame''s `explain` prints, in any mode.'
        writes:
          type:
          - string
          - 'null'
          description: The table that the result replaces, if the query does not write one itself.
        partitioned_by:
          type:
          - array
          - 'null'
          items:
            type: string
          description: 'With `writes`: the columns by which the written files are partitioned.'
        views:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/View'
          description: The DataFrames that `sql` reads by name, as a `MERGE` reads a temporary view.
        database:
          type:
          - string
          - 'null'
          description: Where a table's name is looked up first.
        cluster:
          oneOf:
          - $ref: '#/components/schemas/ClusterChoice'
          - type: 'null'
        tables:
          type:
          - object
          - 'null'
          description: Tables for this request only. They hide stored ones.
          additionalProperties:
            $ref: '#/components/schemas/Table'
          propertyNames:
            type: string
        parameters:
          type:
          - object
          - 'null'
          description: Values for `:name` and `${name}`.
        as_of:
          oneOf:
          - $ref: '#/components/schemas/Moment'
            description: Fixes `current_date()` and `current_timestamp()`.
          - type: 'null'
        model:
          oneOf:
          - $ref: '#/components/schemas/Model'
          - type: 'null'
        collect:
          oneOf:
          - $ref: '#/components/schemas/Collect'
            description: Set if the result goes to the driver.
          - type: 'null'
      additionalProperties: false
      examples:
      - parameters:
          least: 100
        sql: SELECT status, count(*) FROM orders WHERE total > :least GROUP BY status
        tables:
          orders:
            columns:
            - distinct: 3
              name: status
              type: string
            - max: 500
              min: 0
              name: total
              type: double
            rows: 15000000
            size_bytes: 600m
    StageCost:
      type: object
      description: The operators between two exchanges, which run as one set of tasks. Its seconds are parts of the query's time.
      required:
      - tasks
      - waves
      - largest_task_share
      - spill_bytes
      - overhead_seconds
      - cpu_seconds
      - disk_seconds
      - network_seconds
      properties:
        tasks:
          type: integer
          format: int64
          minimum: 0
        waves:
          type: integer
          format: int64
          description: The rounds in which the cluster's cores get through the tasks.
          minimum: 0
        largest_task_share:
          type: number
          format: double
          description: The busiest task's share of the stage's work.
        splits_skew:
          type: boolean
          description: Adaptive execution spreads a hot key over several tasks.
        spill_bytes:
          $ref: '#/components/schemas/Bytes'
          description: Written to disk for want of memory.
        overhead_seconds:
          $ref: '#/components/schemas/Seconds'
          description: Starting the stage and its tasks.
        cpu_seconds:
          $ref: '#/components/schemas/Seconds'
        disk_seconds:
          $ref: '#/components/schemas/Seconds'
          description: Waiting for the disk, beyond what computing hides.
        network_seconds:
          $ref: '#/components/schemas/Seconds'
          description: Likewise for the network.
    StateHolder:
      type: object
      required:
      - executor
      - node
      - slot
      properties:
        executor:
          type: integer
          minimum: 0
        node:
          type:
          - string
          - 'null'
          description: Null if the executor is not assigned. Its state then comes from the last checkpoint.
        slot:
          type:
          - integer
          - 'null'
          minimum: 0
    Step:
      allOf:
      - $ref: '#/components/schemas/Bill'
        description: Its part of the plan's. Steps that run at the same time split the cluster equally.
      - type: object
        required:
        - task
        - platform
        - start_seconds
        - finish_seconds
        - seconds
        - output_bytes
        - live_bytes
        - release
        properties:
          task:
            type: string
          sql_digest:
            type:
            - string
            - 'null'
            description: The XXH64 of its `sql` or `spark_plan`, by which two plans show whether that has changed.
          platform:
            type: string
            description: For an `auto` task, the one that was chosen.
          runs_on:
            type:
            - string
            - 'null'
            description: For an `any` task, the platform that is current.
          resource:
            type:
            - string
            - 'null'
          depends_on:
            type: array
            items:
              type: string
            description: The tasks whose output it reads, those that its SQL and `reads` imply included.
          after:
            type: array
            items:
              type: string
            description: Further tasks that must come first.
          start_seconds:
            $ref: '#/components/schemas/Seconds'
          finish_seconds:
            $ref: '#/components/schemas/Seconds'
          seconds:
            oneOf:
            - $ref: '#/components/schemas/Seconds'
              description: Null if the task has no cost; the totals then leave it out.
            - type: 'null'
          slowdown:
            type:
            - number
            - 'null'
            format: double
            description: 'With resources: how many times as long the task takes because it shares the cluster with others. Absent if 1.'
          output_bytes:
            $ref: '#/components/schemas/Bytes'
            description: The size of the result, held or written. 0 for a view, and where it is unknown.
          live_bytes:
            $ref: '#/components/schemas/Bytes'
            description: All that is held in memory while the task runs, its own output included.
          memory_bytes:
            oneOf:
            - $ref: '#/components/schemas/Bytes'
              description: 'What the task itself needs, as declared or modelled: summed over Spark''s executors, or in the Python process.'
            - type: 'null'
          metrics:
            oneOf:
            - $ref: '#/components/schemas/Metrics'
              description: For SQL that runs on Spark.
            - type: 'null'
          release:
            type: array
            items:
              type: string
            description: The outputs to free after this step.
          spill:
            type: array
            items:
              type: string
            description: The outputs to move to disk after this step.
          choice:
            oneOf:
            - $ref: '#/components/schemas/PlatformChoice'
            - type: 'null'
          estimate:
            oneOf:
            - $ref: '#/components/schemas/StepEstimate'
            - type: 'null'
          waive:
            type: array
            items:
              $ref: '#/components/schemas/Waiver'
            description: The task's waivers.
      description: One task's place in the plan. Switching, moving and spilling take the time between steps.
    StepEstimate:
      allOf:
      - $ref: '#/components/schemas/Time'
      - type: object
        required:
        - evidence
        properties:
          rows:
            oneOf:
            - $ref: '#/components/schemas/Rows'
              description: Of the result; for an ML task, of its input.
            - type: 'null'
          max_rows:
            oneOf:
            - $ref: '#/components/schemas/Rows'
              description: 'For SQL: the most rows that any of its operators gives.'
            - type: 'null'
          features:
            oneOf:
            - $ref: '#/components/schemas/Count'
              description: Of an ML task's input.
            - type: 'null'
          output_bytes:
            oneOf:
            - $ref: '#/components/schemas/Bytes'
            - type: 'null'
          evidence:
            $ref: '#/components/schemas/Evidence'
          platforms:
            oneOf:
            - $ref: '#/components/schemas/MlPlatforms'
              description: For an ML task.
            - type: 'null'
          join_strategies:
            type:
            - array
            - 'null'
            items:
              $ref: '#/components/schemas/JoinStrategy'
            description: 'For SQL: one for each join, as Spark would first plan it.'
          plan:
            oneOf:
            - $ref: '#/components/schemas/Operator'
              description: For SQL. Past a million operators in one workflow, only the top one.
            - type: 'null'
      description: What the models and the task's earlier runs say. The step follows a declared `cost` instead, if there is one.
    Storage:
      type: string
      description: 'Where the tables'' files are: `disk` is local disks or HDFS, and `object_store` is S3 and its kin.'
      enum:
      - disk
      - object_store
    StoredObservation:
      type: object
      required:
      - id
      - kind
      - created_at
      - observation
      properties:
        id:
          type: string
        kind:
          type: string
          description: '`sql`, `duckdb` for SQL that ran there, `ml` or `task`.'
        created_at:
          type: string
          format: date-time
        observation:
          type: object
          description: The observation as it was sent, with its secrets masked.
    StoredWorkflow:
      allOf:
      - $ref: '#/components/schemas/WorkflowEntry'
      - type: object
        description: What planning a workflow yields.
        properties:
          verdict:
            $ref: '#/components/schemas/Verdict'
          findings:
            type: array
            items:
              $ref: '#/components/schemas/Finding'
            description: The most severe first. Of more than 20 of one kind, 5 are listed and one more counts them all.
          tables:
            type: array
            items:
              type: string
            description: The tables whose statistics were used.
          plan:
            $ref: '#/components/schemas/Plan'
      description: A stored workflow. Once its status is `planned`, it has all the fields of a plan.
    StormLink:
      type: object
      description: The whole delay between two nodes or two racks. It holds both ways, unless the way back has a link of its own.
      required:
      - from
      - to
      - latency_ms
      properties:
        from:
          type: string
        to:
          type: string
        latency_ms:
          type: number
          format: double
      additionalProperties: false
    StormNetwork:
      type: object
      description: The delay of a tuple that leaves its worker, node or rack. One that goes to another rack gets all three.
      properties:
        worker_ms:
          type:
          - number
          - 'null'
          format: double
          description: Default 0.1.
        node_ms:
          type:
          - number
          - 'null'
          format: double
          description: Default 0.5.
        rack_ms:
          type:
          - number
          - 'null'
          format: double
          description: Default 1.
        links:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/StormLink'
      additionalProperties: false
    StormNode:
      type: object
      description: A supervisor. The defaults are Storm's. A default `cpu` or `memory_mb` never keeps a topology from being placed.
      required:
      - id
      properties:
        id:
          type: string
        slots:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: The workers that it can hold. Default 4.
          - type: 'null'
        cpu:
          type:
          - number
          - 'null'
          format: double
          description: 100 is one core. Default 400.
        memory_mb:
          type:
          - number
          - 'null'
          format: double
          description: Default 4096.
        rack:
          type:
          - string
          - 'null'
        speed:
          type:
          - number
          - 'null'
          format: double
          description: Service times on this node are divided by this. Default 1.
        resources:
          type:
          - object
          - 'null'
          description: Further resources, such as `gpu`.
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
        bandwidth_bytes_per_s:
          oneOf:
          - $ref: '#/components/schemas/BytesPerSecond'
            description: In each direction. By default, unlimited.
          - type: 'null'
        idle_watts:
          type:
          - number
          - 'null'
          format: double
          description: Default 100, or half of `peak_watts`.
        peak_watts:
          type:
          - number
          - 'null'
          format: double
          description: 'Default: twice `idle_watts`.'
        recovery_seconds:
          type:
          - number
          - 'null'
          format: double
          description: How long its executors take to work again after it fails. Default 30.
        schedulable:
          type:
          - boolean
          - 'null'
          description: If false, it keeps what runs and takes nothing new. Default true.
      additionalProperties: false
    SweepAnswer:
      type: object
      required:
      - points
      - cheapest
      properties:
        points:
          type: array
          items:
            $ref: '#/components/schemas/SweepPoint'
          description: In the order of the request.
        cheapest:
          type:
          - integer
          - 'null'
          description: |-
            The index of the cheapest point that meets the deadline, does not fail and leaves no task out. One that is
            `at_risk` is taken only if no other will do. Null if there is none.
          minimum: 0
        currency:
          type:
          - string
          - 'null'
          description: Of every `price`, if the cluster's `prices` name it.
        dropped_settings:
          type: object
          description: By task, its own settings that would undo the points' executors. The points are planned without them.
          additionalProperties:
            type: array
            items:
              type: string
          propertyNames:
            type: string
    SweepPoint:
      allOf:
      - $ref: '#/components/schemas/PlanSummary'
      - type: object
        required:
        - findings
        - cluster
        properties:
          findings:
            type: array
            items:
              $ref: '#/components/schemas/Finding'
            description: The warnings and errors.
          cluster:
            $ref: '#/components/schemas/Cluster'
            description: With this as its `cluster`, and without the `dropped_settings`, the workflow has this plan.
      description: The best plan on one cluster.
    SweepRequest:
      type: object
      description: |-
        A workflow, and the clusters to try it on. With neither `nodes` nor `clusters`, from an eighth to eight times the
        nodes of its own, and the cheapest number of all.
      required:
      - workflow
      properties:
        workflow:
          $ref: '#/components/schemas/WorkflowRequest'
        nodes:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Count'
          description: Numbers of executors.
        clusters:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Cluster'
          description: Each changes the workflow's cluster, and keeps what that has learned.
        deadline_seconds:
          oneOf:
          - $ref: '#/components/schemas/Seconds'
          - type: 'null'
      additionalProperties: false
      examples:
      - deadline_seconds: 300
        nodes:
        - 2
        - 4
        - 8
        - 16
        workflow:
          tables:
            orders:
              columns:
              - distinct: 10000000
                name: customer_id
                type: bigint
              - name: total
                type: double
              rows: 2000000000
              size_bytes: 80g
          tasks:
          - id: spend
            sql: SELECT customer_id, sum(total) FROM orders GROUP BY customer_id
            writes: spend
    Table:
      type: object
      description: A table's statistics. What is left out is guessed, and every estimate that rests on a guess says so.
      properties:
        name:
          type:
          - string
          - 'null'
          description: In answers; a request's is ignored.
          readOnly: true
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        size_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: On disk.
          - type: 'null'
        format:
          type:
          - string
          - 'null'
          description: Default `parquet`.
        compression:
          type:
          - string
          - 'null'
        files:
          oneOf:
          - $ref: '#/components/schemas/Count'
          - type: 'null'
        partitioned_by:
          type:
          - array
          - 'null'
          items:
            type: string
        buckets:
          oneOf:
          - $ref: '#/components/schemas/Buckets'
          - type: 'null'
        unique_keys:
          type:
          - array
          - 'null'
          items:
            type: array
            items:
              type: string
          description: Sets of columns in which no two rows have the same values.
        foreign_keys:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/ForeignKey'
        sorted_by:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The columns by which the files' rows are sorted, so that a range of the first skips most row groups.
        columns:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Column'
          description: With none, a query may name any column.
        source_version:
          type:
          - string
          - 'null'
          description: Any text that names the state of the data, by which its sender can tell whether to count it again.
        updated_at:
          type:
          - string
          - 'null'
          format: date-time
          description: In answers; a request's is ignored.
          readOnly: true
      additionalProperties: false
      examples:
      - columns:
        - distinct: 15000000
          max: 15000000
          min: 1
          name: order_id
          nulls: 0
          type: bigint
        - distinct: 365
          max: 2025-12-31
          min: 2025-01-01
          name: day
          type: date
        - distinct: 3
          most_common:
          - rows: 12000000
            value: paid
          name: status
          type: string
        rows: 15000000
        size_bytes: 600m
    TableEntry:
      type: object
      description: A table in a list.
      required:
      - name
      - updated_at
      properties:
        name:
          type: string
        rows:
          type:
          - integer
          - 'null'
          format: int64
        size_bytes:
          type:
          - integer
          - 'null'
          format: int64
        updated_at:
          type: string
          format: date-time
    Task:
      type: object
      description: 'One step of a workflow: SQL, an ML job, or code of which only the cost is known.'
      required:
      - id
      properties:
        id:
          type: string
          description: Unique in the workflow. Other tasks' SQL reads this task's output under this name.
        platform:
          type:
          - string
          - 'null'
          description: |-
            Any name; by default `spark` for SQL, else `python`. `any` runs on whatever is current. `auto` lets the planner
            choose: among the keys of `cost.seconds_by_platform`, `python` and `spark` for an ML task, or `spark` and
            `duckdb` for SQL. SQL runs on `duckdb` only if its result there is known to be Spark's.
        ruled_out:
          type:
          - object
          - 'null'
          description: Platforms that the planner must not choose, each with the reason that the plan is to give.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        pool:
          type:
          - string
          - 'null'
          description: With `resources`, it runs only on those that have this `pool`.
        depends_on:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The tasks whose output it reads, beyond those that its `sql` and `reads` name.
        after:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The tasks that must merely come first.
        sql:
          type:
          - string
          - 'null'
          description: One statement of Spark SQL.
        spark_plan:
          type:
          - string
          - 'null'
          description: 'In place of `sql`: what a DataFrame''s `explain` prints, in any mode.'
        ml:
          oneOf:
          - $ref: '#/components/schemas/Ml'
          - type: 'null'
        reads:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The tables that it reads. As in SQL, a name means what another task writes, else a task's id, else a table.
        spark_conf:
          oneOf:
          - $ref: '#/components/schemas/SparkConf'
            description: Laid over the cluster's, for this task alone.
          - type: 'null'
        waive:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Waiver'
          description: The findings that are accepted for this task.
        failed:
          oneOf:
          - $ref: '#/components/schemas/FailedRun'
            description: Set if its last run failed. The plan then `fails` until one of the settings changes.
          - type: 'null'
        view:
          type:
          - boolean
          - 'null'
          description: 'A view costs nothing and holds nothing: each of its readers pays for it.'
        writes:
          type:
          - string
          - 'null'
          description: The table to which the output goes, instead of being held in memory.
        write_mode:
          oneOf:
          - $ref: '#/components/schemas/WriteMode'
            description: Default `replace`.
          - type: 'null'
        partitioned_by:
          type:
          - array
          - 'null'
          items:
            type: string
          description: 'With `writes`: the columns by which the files are partitioned. By default those of the table, if it exists.'
        collect:
          oneOf:
          - $ref: '#/components/schemas/Collect'
            description: Set if the query's result goes to the driver. A `python` task that reads it implies `pandas`.
          - type: 'null'
        cost:
          oneOf:
          - $ref: '#/components/schemas/Cost'
          - type: 'null'
        output:
          oneOf:
          - $ref: '#/components/schemas/Table'
            description: The statistics of what the task makes, for its readers.
          - type: 'null'
      additionalProperties: false
    TaskChange:
      type: object
      required:
      - task
      - change
      - has_regression
      properties:
        task:
          type: string
        previous_task:
          type:
          - string
          - 'null'
          description: Its id in the baseline, if that differs.
        change:
          $ref: '#/components/schemas/TaskChangeKind'
        has_regression:
          type: boolean
        before:
          oneOf:
          - $ref: '#/components/schemas/ComparedFigures'
          - type: 'null'
        after:
          oneOf:
          - $ref: '#/components/schemas/ComparedFigures'
          - type: 'null'
    TaskChangeKind:
      type: string
      description: A task is `changed` if its SQL differs, or if its figures do and it reads no task that is listed.
      enum:
      - added
      - removed
      - changed
      - downstream
    TaskRange:
      type: object
      required:
      - topology
      - component
      - executor
      - tasks
      - was_executor
      properties:
        topology:
          type: string
        component:
          type: string
        executor:
          type: integer
          minimum: 0
        tasks:
          type: array
          items:
            type: integer
            minimum: 0
          description: The first and the last task, counted from 0.
        was_executor:
          type:
          - integer
          - 'null'
          description: The executor of `current` that this one succeeds. Null for a new one.
          minimum: 0
    TaskStatus:
      type: string
      enum:
      - pending
      - running
      - finished
      - failed
    Text:
      type:
      - string
      - number
      - boolean
      description: Text. A request may leave the quotes off a number or a boolean.
    Throughput:
      oneOf:
      - $ref: '#/components/schemas/BytesPerSecond'
      - type: array
        items:
          $ref: '#/components/schemas/ThroughputPoint'
      description: 'What one process gets: a number, or a curve over the number of processes at work.'
    ThroughputPoint:
      type: object
      required:
      - parallelism
      - bytes_per_s
      properties:
        parallelism:
          $ref: '#/components/schemas/Count'
        bytes_per_s:
          $ref: '#/components/schemas/BytesPerSecond'
      additionalProperties: false
    Time:
      type: object
      description: A predicted time. Four runs in five are expected to end between `seconds_low` and `seconds_high`.
      required:
      - seconds
      - seconds_low
      - seconds_high
      properties:
        seconds:
          $ref: '#/components/schemas/Seconds'
        seconds_low:
          $ref: '#/components/schemas/Seconds'
        seconds_high:
          $ref: '#/components/schemas/Seconds'
    Topology:
      type: object
      required:
      - name
      - components
      properties:
        name:
          type: string
        workers:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Default 1, as in Storm. The search uses fewer only if the `cpu` of every component and node is known.
          - type: 'null'
        components:
          type: array
          items:
            $ref: '#/components/schemas/TopologyComponent'
        streams:
          type: array
          items:
            $ref: '#/components/schemas/TopologyStream'
        owner:
          type:
          - string
          - 'null'
        priority:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: A lower number is more important. Default 29.
          - type: 'null'
        isolated_nodes:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: The topology runs on this many nodes, and nothing else runs there.
          - type: 'null'
        worker_heap_mb:
          type:
          - number
          - 'null'
          format: double
          description: The most memory that a worker's executors may take. By default, unlimited.
        ackers:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: |-
              Adds a component `__acker` with this many executors, to which all others report. Default 0. Declare a bolt of
              that id to give them other needs.
          - type: 'null'
        queue_tuples:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: The length of each executor's queue. Default 32768.
          - type: 'null'
        max_spout_pending:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: |-
              The tuples that each task of a spout may have under way, if there are ackers. With too few to fill a queue, a
              load-aware shuffle never leaves its nearest receivers. By default, unlimited.
          - type: 'null'
        shuffle:
          oneOf:
          - $ref: '#/components/schemas/ShuffleMode'
          - type: 'null'
        rules:
          type: array
          items:
            $ref: '#/components/schemas/PlacementRule'
      additionalProperties: false
    TopologyComponent:
      type: object
      description: A spout or a bolt. Needs are for each executor, and their defaults are Storm's.
      required:
      - id
      - kind
      properties:
        id:
          type: string
        kind:
          $ref: '#/components/schemas/ComponentKind'
        parallelism:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: Executors. Default 1.
          - type: 'null'
        cpu:
          type:
          - number
          - 'null'
          format: double
          description: 100 is one core. Default 10.
        memory_mb:
          type:
          - number
          - 'null'
          format: double
          description: Default 128.
        rate_per_s:
          type:
          - number
          - 'null'
          format: double
          description: The tuples that a spout emits, over all its executors. Default 1000.
        selectivity:
          type:
          - number
          - 'null'
          format: double
          description: The tuples that a bolt emits for each one that it receives. Default 1.
        service_ms:
          type:
          - number
          - 'null'
          format: double
          description: The time for one tuple on a node of speed 1. Without it, an executor is taken to need no time.
        resources:
          type:
          - object
          - 'null'
          description: Further resources, such as `gpu`.
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
        variants:
          type: array
          items:
            $ref: '#/components/schemas/ExecutorVariant'
          description: Ways to run, of which one is chosen for each executor.
        tasks:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: 'The most executors that it can ever have. Default: `parallelism`.'
          - type: 'null'
        task_shares:
          type:
          - array
          - 'null'
          items:
            type: number
            format: double
          description: For each task, its weight among the keys, or among a spout's tuples. By default, all are equal.
        task_state_bytes:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Bytes'
          description: For each task, the size of its keyed state.
      additionalProperties: false
    TopologyConfiguration:
      type: object
      description: A way to run a topology and, in a history, how it did.
      required:
      - topology
      properties:
        topology:
          type: string
        rate_per_s:
          type:
          - number
          - 'null'
          format: double
          description: The rate offered to all spouts together. A past run needs it; a candidate's default is the rate to size for.
        workers:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: 'Default: the topology''s.'
          - type: 'null'
        parallelism:
          type:
          - object
          - 'null'
          description: 'The executors of each component. Default: the topology''s.'
          additionalProperties:
            $ref: '#/components/schemas/Count'
          propertyNames:
            type: string
        features:
          type:
          - object
          - 'null'
          description: Anything else that may matter, such as a batch size. One that is left out is 0.
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
        observed:
          oneOf:
          - $ref: '#/components/schemas/TopologyFigures'
            description: How the run performed. Only for `history`.
          - type: 'null'
      additionalProperties: false
    TopologyFigures:
      type: object
      description: The performance of a run. Any figure may be missing.
      properties:
        throughput_per_s:
          type:
          - number
          - 'null'
          format: double
        latency_ms:
          type:
          - number
          - 'null'
          format: double
        cpu:
          type:
          - number
          - 'null'
          format: double
        memory_mb:
          type:
          - number
          - 'null'
          format: double
      additionalProperties: false
    TopologyOwner:
      type: object
      required:
      - id
      properties:
        id:
          type: string
        max_nodes:
          oneOf:
          - $ref: '#/components/schemas/Count'
            description: 'Gives the owner a pool: this many nodes at most, shared with no other owner.'
          - type: 'null'
        guaranteed_cpu:
          type:
          - number
          - 'null'
          format: double
          description: Topologies within their owner's guarantees rank above all others.
        guaranteed_memory_mb:
          type:
          - number
          - 'null'
          format: double
      additionalProperties: false
    TopologyStream:
      type: object
      required:
      - from
      - to
      properties:
        from:
          type: string
        to:
          type: string
        grouping:
          oneOf:
          - $ref: '#/components/schemas/Grouping'
          - type: 'null'
        tuple_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: Default 100.
          - type: 'null'
        share:
          type:
          - number
          - 'null'
          format: double
          description: The stream's share of the sender's output. Default 1.
      additionalProperties: false
    UnplacedTopology:
      type: object
      required:
      - topology
      - reason
      - missing
      properties:
        topology:
          type: string
        reason:
          type: string
        missing:
          type: object
          description: |-
            What is short, and by how much: a resource, `slots`, `workers`, `nodes`, `racks`, or the field that sets a
            limit. `executors` counts those that found no room, where nothing is short in total.
          additionalProperties:
            type: number
            format: double
          propertyNames:
            type: string
    UploadAnswer:
      type: object
      description: The whole table. `detected` is absent if the file was added before.
      properties:
        name:
          type:
          - string
          - 'null'
          description: In answers; a request's is ignored.
          readOnly: true
        rows:
          oneOf:
          - $ref: '#/components/schemas/Rows'
          - type: 'null'
        size_bytes:
          oneOf:
          - $ref: '#/components/schemas/Bytes'
            description: On disk.
          - type: 'null'
        format:
          type:
          - string
          - 'null'
          description: Default `parquet`.
        compression:
          type:
          - string
          - 'null'
        files:
          oneOf:
          - $ref: '#/components/schemas/Count'
          - type: 'null'
        partitioned_by:
          type:
          - array
          - 'null'
          items:
            type: string
        buckets:
          oneOf:
          - $ref: '#/components/schemas/Buckets'
          - type: 'null'
        unique_keys:
          type:
          - array
          - 'null'
          items:
            type: array
            items:
              type: string
          description: Sets of columns in which no two rows have the same values.
        foreign_keys:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/ForeignKey'
        sorted_by:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The columns by which the files' rows are sorted, so that a range of the first skips most row groups.
        columns:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Column'
          description: With none, a query may name any column.
        source_version:
          type:
          - string
          - 'null'
          description: Any text that names the state of the data, by which its sender can tell whether to count it again.
        updated_at:
          type:
          - string
          - 'null'
          format: date-time
          description: In answers; a request's is ignored.
          readOnly: true
        detected:
          $ref: '#/components/schemas/Detected'
      additionalProperties: false
    UsualRun:
      type: object
      description: Of the task's last successful runs on this cluster, the one of median time.
      required:
      - run
      - seconds
      - runs
      properties:
        run:
          type: string
          description: Its id.
        seconds:
          $ref: '#/components/schemas/Seconds'
          description: With its `driver_seconds`.
        runs:
          type: integer
          description: How many runs it is the median of.
          minimum: 0
    Value: {}
    Verdict:
      type: string
      description: Whether the work will end well. `unknown` means that a statistic or a model that decides it is missing.
      enum:
      - fits
      - slow
      - unknown
      - at_risk
      - fails
    View:
      type: object
      description: A DataFrame under a name.
      required:
      - name
      - spark_plan
      properties:
        name:
          type: string
        spark_plan:
          type: string
          description: What its `explain` prints. It reads only tables, as a plan spells out its views.
      additionalProperties: false
    Waiver:
      type: object
      description: A waived finding is still given, as information, and does not count for the verdict.
      required:
      - code
      - reason
      properties:
        code:
          $ref: '#/components/schemas/FindingCode'
        reason:
          type: string
      additionalProperties: false
    WorkerSlot:
      type: object
      required:
      - node
      - slot
      properties:
        node:
          type: string
        slot:
          type: integer
          minimum: 0
    WorkflowEntry:
      type: object
      description: A stored workflow, without its plan.
      required:
      - id
      - status
      - created_at
      properties:
        id:
          type: string
        name:
          type:
          - string
          - 'null'
        status:
          $ref: '#/components/schemas/WorkflowStatus'
        created_at:
          type: string
          format: date-time
        finished_at:
          type:
          - string
          - 'null'
          format: date-time
        verdict:
          oneOf:
          - $ref: '#/components/schemas/Verdict'
            description: Present once the workflow is planned.
          - type: 'null'
        error:
          oneOf:
          - $ref: '#/components/schemas/Problem'
            description: Why it failed. Lists leave this out.
          - type: 'null'
        redacted:
          type:
          - boolean
          - 'null'
          description: |-
            True for the read-only token: the plan is made anew without rare values, and the request lacks its literals,
            so it cannot be planned again. Lists leave this out.
    WorkflowRequest:
      type: object
      description: Tasks, the tables that they read, and how to schedule them.
      required:
      - tasks
      properties:
        name:
          type:
          - string
          - 'null'
          description: Under this name, observations of its tasks feed its next plan.
        database:
          type:
          - string
          - 'null'
          description: Where a table's name is looked up first.
        cluster:
          oneOf:
          - $ref: '#/components/schemas/ClusterChoice'
          - type: 'null'
        tables:
          type:
          - object
          - 'null'
          description: Tables for this request only. They hide stored ones, unless they give no size and no statistics.
          additionalProperties:
            $ref: '#/components/schemas/Table'
          propertyNames:
            type: string
        parameters:
          type:
          - object
          - 'null'
          description: Values for `:name` and `${name}` in SQL.
        as_of:
          oneOf:
          - $ref: '#/components/schemas/Moment'
            description: Fixes `current_date()` and `current_timestamp()`.
          - type: 'null'
        model:
          oneOf:
          - $ref: '#/components/schemas/Model'
          - type: 'null'
        tasks:
          type: array
          items:
            $ref: '#/components/schemas/Task'
          minItems: 1
        scheduling:
          oneOf:
          - $ref: '#/components/schemas/Scheduling'
          - type: 'null'
      additionalProperties: false
      examples:
      - name: daily-revenue
        scheduling:
          objective: memory
        tables:
          orders:
            columns:
            - distinct: 1000000
              name: customer_id
              type: bigint
            - name: total
              type: double
            rows: 15000000
            size_bytes: 600m
        tasks:
        - id: spend
          sql: SELECT customer_id, sum(total) AS spent FROM orders GROUP BY customer_id
        - depends_on:
          - spend
          id: segments
          ml:
            algorithm: kmeans
            params:
              k: 8
          platform: auto
        - cost:
            output_bytes: 1m
            seconds: 4
          depends_on:
          - segments
          id: report
    WorkflowStatus:
      type: string
      enum:
      - queued
      - running
      - planned
      - failed
    WriteMode:
      type: string
      description: '`replace_partitions` keeps the partitions that the output does not touch; `merge` updates rows and adds new ones.'
      enum:
      - replace
      - append
      - replace_partitions
      - merge
  responses:
    Problem400:
      description: The request is unreadable
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem401:
      description: There is no token, or a wrong one
      headers:
        WWW-Authenticate:
          schema:
            type: string
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem403:
      description: The token is read-only, or the `Origin`, the `Host` or the caller's address is not allowed
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem404:
      description: There is no such route or resource
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem408:
      description: The body came too slowly
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem412:
      description: What is stored is not as `If-Match` or `If-None-Match` expects
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem413:
      description: The request is past a limit
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem422:
      description: The request is readable, but wrong or impossible
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem429:
      description: The server is busy
      headers:
        Retry-After:
          schema:
            type: integer
            maximum: 4294967295
            minimum: 1
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem500:
      description: A fault in dagcast
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Problem503:
      description: The storage is failing, the deadline has passed, or the server is stopping
      headers:
        Retry-After:
          schema:
            type: integer
            maximum: 4294967295
            minimum: 1
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
  securitySchemes:
    token:
      type: http
      scheme: bearer
tags:
- name: Workflows
  description: Tasks in; their order, time and memory out
- name: Estimates
  description: The cost of one query or one ML task
- name: Tables
  description: The statistics that estimates rest on
- name: Clusters
  description: The machines, and what they have learned from observed runs
- name: Runs
  description: A plan as a driver executes it
- name: Imports
  description: Files that you already have, as request bodies
- name: Placements
  description: 'Storm topologies: placing, sizing and simulating them'
- name: Health
  description: For load balancers and orchestrators
