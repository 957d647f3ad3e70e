SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA dbos;
CREATE FUNCTION dbos.enqueue_workflow(workflow_name text, queue_name text, positional_args json[] DEFAULT ARRAY[]::json[], named_args json DEFAULT '{}'::json, class_name text DEFAULT NULL::text, config_name text DEFAULT NULL::text, workflow_id text DEFAULT NULL::text, app_version text DEFAULT NULL::text, timeout_ms bigint DEFAULT NULL::bigint, deadline_epoch_ms bigint DEFAULT NULL::bigint, deduplication_id text DEFAULT NULL::text, priority integer DEFAULT NULL::integer, queue_partition_key text DEFAULT NULL::text, authenticated_user text DEFAULT NULL::text, authenticated_roles text DEFAULT NULL::text, delay_until_epoch_ms bigint DEFAULT NULL::bigint, application_name text DEFAULT NULL::text, object_name text DEFAULT NULL::text, object_id text DEFAULT NULL::text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_workflow_id TEXT;
    v_serialized_inputs TEXT;
    v_owner_xid TEXT;
    v_recovery_attempts INT4 := 0;
    v_priority INT4;
    v_status TEXT;
BEGIN
    -- Validate required parameters
    IF workflow_name IS NULL OR workflow_name = '' THEN
        RAISE EXCEPTION 'Workflow name cannot be null or empty';
    END IF;
    IF queue_name IS NULL OR queue_name = '' THEN
        RAISE EXCEPTION 'Queue name cannot be null or empty';
    END IF;
    IF named_args IS NOT NULL AND jsonb_typeof(named_args::jsonb) != 'object' THEN
        RAISE EXCEPTION 'Named args must be a JSON object';
    END IF;
    IF workflow_id IS NOT NULL AND workflow_id = '' THEN
        RAISE EXCEPTION 'Workflow ID cannot be an empty string if provided.';
    END IF;
    IF delay_until_epoch_ms IS NOT NULL AND delay_until_epoch_ms < 0 THEN
        RAISE EXCEPTION 'delay_until_epoch_ms must be >= 0';
    END IF;
    IF (object_name IS NULL) != (object_id IS NULL) THEN
        RAISE EXCEPTION 'object_name and object_id must be given together';
    END IF;
    IF object_name = '' OR object_id = '' THEN
        RAISE EXCEPTION 'object_name and object_id cannot be empty strings';
    END IF;
    IF object_name IS NOT NULL AND (class_name IS NOT NULL OR config_name IS NOT NULL) THEN
        RAISE EXCEPTION 'object_name and object_id cannot be combined with class_name or config_name';
    END IF;
    v_workflow_id := COALESCE(workflow_id, gen_random_uuid()::TEXT);
    v_owner_xid := gen_random_uuid()::TEXT;
    v_priority := COALESCE(priority, 0);
    v_serialized_inputs := json_build_object(
        'positionalArgs', positional_args,
        'namedArgs', named_args
    )::TEXT;
    v_status := CASE WHEN delay_until_epoch_ms IS NULL THEN 'ENQUEUED' ELSE 'DELAYED' END;
    INSERT INTO "dbos".workflow_status (
        workflow_uuid, status,
        name, class_name, config_name,
        queue_name, deduplication_id, priority, queue_partition_key,
        application_version,
        recovery_attempts,
        workflow_timeout_ms, workflow_deadline_epoch_ms,
        parent_workflow_id, owner_xid, serialization,
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    ) VALUES (
        v_workflow_id, v_status,
        workflow_name, class_name, config_name,
        queue_name, deduplication_id, v_priority, queue_partition_key,
        app_version,
        v_recovery_attempts,
        timeout_ms, deadline_epoch_ms,
        NULL, v_owner_xid, 'portable_json',
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    )
    ON CONFLICT (workflow_uuid)
    DO UPDATE SET
        updated_at = EXCLUDED.updated_at;
    INSERT INTO "dbos".workflow_input (
        workflow_uuid, inputs
    ) VALUES (
        v_workflow_id, v_serialized_inputs
    )
    ON CONFLICT (workflow_uuid) DO NOTHING;
    RETURN v_workflow_id;
EXCEPTION
    WHEN unique_violation THEN
        RAISE EXCEPTION 'DBOS queue duplicated'
            USING DETAIL = format('Workflow %s with queue %s and deduplication ID %s already exists', v_workflow_id, queue_name, deduplication_id),
                ERRCODE = 'unique_violation';
END;
$$;
CREATE FUNCTION dbos.notifications_function() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    payload text := NEW.destination_uuid || '::' || NEW.topic;
BEGIN
    PERFORM pg_notify('dbos_notifications_channel', payload);
    RETURN NEW;
END;
$$;
CREATE FUNCTION dbos.send_message(destination_id text, message json, topic text DEFAULT NULL::text, message_id text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_topic TEXT := COALESCE(topic, '__null__topic__');
    v_message_id TEXT := COALESCE(message_id, gen_random_uuid()::TEXT);
BEGIN
    INSERT INTO "dbos".notifications (
        destination_uuid, topic, message, message_uuid, serialization
    ) VALUES (
        destination_id, v_topic, message, v_message_id, 'portable_json'
    )
    ON CONFLICT (message_uuid) DO NOTHING;
    UPDATE "dbos".workflow_status
    -- Status is tested in SET, not WHERE, so the planner cannot scan idx_workflow_status_suspended.
    SET delay_until_epoch_ms = CASE WHEN status = 'SUSPENDED' THEN 0 ELSE delay_until_epoch_ms END
    WHERE workflow_uuid = destination_id
        AND suspend_key = v_topic;
EXCEPTION
    WHEN foreign_key_violation THEN
        RAISE EXCEPTION 'DBOS non-existent workflow'
            USING DETAIL = format('Destination workflow %s does not exist', destination_id),
                ERRCODE = 'foreign_key_violation';
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE dbos.application_versions (
    version_id text NOT NULL,
    version_name text NOT NULL,
    version_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text
);
CREATE TABLE dbos.dbos_migrations (
    version bigint NOT NULL
);
CREATE TABLE dbos.durable_object_state (
    application_name text NOT NULL,
    object_name text NOT NULL,
    object_id text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.event_dispatch_kv (
    service_name text NOT NULL,
    workflow_fn_name text NOT NULL,
    key text NOT NULL,
    value text,
    update_seq numeric(38,0),
    update_time numeric(38,15)
);
CREATE TABLE dbos.external_objects (
    object_key text NOT NULL,
    store_id text NOT NULL,
    workflow_uuid text NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE dbos.notifications (
    message_uuid text DEFAULT gen_random_uuid() NOT NULL,
    destination_uuid text NOT NULL,
    topic text,
    message text NOT NULL,
    created_at_epoch_ms bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    serialization text,
    consumed boolean DEFAULT false NOT NULL,
    consumed_by_function_id integer
);
CREATE TABLE dbos.operation_outputs (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    function_name text DEFAULT ''::text NOT NULL,
    output text,
    error text,
    child_workflow_id text,
    started_at_epoch_ms bigint,
    completed_at_epoch_ms bigint,
    serialization text,
    application_name text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.queues (
    queue_id text DEFAULT (gen_random_uuid())::text NOT NULL,
    name text NOT NULL,
    concurrency integer,
    worker_concurrency integer,
    rate_limit_max integer,
    rate_limit_period_sec double precision,
    priority_enabled boolean DEFAULT false NOT NULL,
    partition_queue boolean DEFAULT false NOT NULL,
    polling_interval_sec double precision DEFAULT 1.0 NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text,
    partition_concurrency integer,
    partition_worker_concurrency integer,
    partition_rate_limit_max integer,
    partition_rate_limit_period_sec double precision
);
CREATE TABLE dbos.streams (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    "offset" integer NOT NULL,
    function_id integer DEFAULT 0 NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events_history (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_input (
    workflow_uuid text NOT NULL,
    inputs text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_output (
    workflow_uuid text NOT NULL,
    output text,
    error text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_schedules (
    schedule_id text NOT NULL,
    schedule_name text NOT NULL,
    workflow_name text NOT NULL,
    workflow_class_name text,
    schedule text NOT NULL,
    status text DEFAULT 'ACTIVE'::text NOT NULL,
    context text NOT NULL,
    last_fired_at text,
    automatic_backfill boolean DEFAULT false NOT NULL,
    cron_timezone text,
    queue_name text,
    application_name text,
    object_name text,
    object_id text,
    queue_partition_key text
);
CREATE TABLE dbos.workflow_status (
    workflow_uuid text NOT NULL,
    status text,
    name text,
    authenticated_user text,
    assumed_role text,
    authenticated_roles text,
    request text,
    output text,
    error text,
    executor_id text,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    application_version text,
    application_id text,
    class_name character varying(255) DEFAULT NULL::character varying,
    config_name character varying(255) DEFAULT NULL::character varying,
    recovery_attempts bigint DEFAULT 0,
    queue_name text,
    workflow_timeout_ms bigint,
    workflow_deadline_epoch_ms bigint,
    inputs text,
    started_at_epoch_ms bigint,
    deduplication_id text,
    priority integer DEFAULT 0 NOT NULL,
    queue_partition_key text,
    forked_from text,
    owner_xid text,
    parent_workflow_id text,
    serialization text,
    delay_until_epoch_ms bigint,
    was_forked_from boolean DEFAULT false NOT NULL,
    rate_limited boolean DEFAULT false NOT NULL,
    completed_at bigint,
    attributes jsonb,
    schedule_name text,
    debounce_deadline_epoch_ms bigint,
    is_debounced boolean DEFAULT false NOT NULL,
    application_name text,
    creator_xid text,
    suspend_key text,
    archive_pending boolean,
    result_waiter_ids text[],
    object_name text,
    object_id text
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.books (
    id text NOT NULL,
    name text,
    gpu text NOT NULL,
    entries integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.gpus (
    name text NOT NULL,
    arch integer NOT NULL,
    num_sms integer NOT NULL,
    smem_bytes integer NOT NULL
);
CREATE TABLE public.job_problems (
    job_id text NOT NULL,
    "position" integer NOT NULL,
    task_id text,
    op text NOT NULL,
    m integer NOT NULL,
    n integer NOT NULL,
    k integer NOT NULL,
    groups integer NOT NULL,
    dtype text NOT NULL,
    gpu text NOT NULL,
    num_sms integer NOT NULL,
    space text NOT NULL,
    timing text NOT NULL,
    status text NOT NULL,
    result_id integer,
    reason text,
    trials json
);
CREATE TABLE public.jobs (
    id text NOT NULL,
    name text,
    priority text NOT NULL,
    revision text NOT NULL,
    force boolean NOT NULL,
    for_model boolean NOT NULL,
    skipped json NOT NULL,
    ending text,
    error text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone
);
CREATE TABLE public.misses (
    op text NOT NULL,
    m integer NOT NULL,
    n integer NOT NULL,
    k integer NOT NULL,
    groups integer NOT NULL,
    dtype text NOT NULL,
    gpu text NOT NULL,
    num_sms integer NOT NULL,
    space text NOT NULL,
    timing text NOT NULL,
    count bigint NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    tried_revision text,
    job_id text
);
CREATE TABLE public.result_counter (
    last_id integer NOT NULL
);
CREATE TABLE public.result_trials (
    result_id integer NOT NULL,
    trials json NOT NULL
);
CREATE TABLE public.results (
    id integer NOT NULL,
    op text NOT NULL,
    m integer NOT NULL,
    n integer NOT NULL,
    k integer NOT NULL,
    groups integer NOT NULL,
    dtype text NOT NULL,
    gpu text NOT NULL,
    num_sms integer NOT NULL,
    space text NOT NULL,
    timing text NOT NULL,
    revision text NOT NULL,
    config json NOT NULL,
    time_us double precision NOT NULL,
    spread_us double precision,
    baseline_us double precision,
    compiler text NOT NULL,
    driver text NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE public.tasks (
    id text NOT NULL,
    job_id text NOT NULL,
    gpu text NOT NULL,
    revision text NOT NULL,
    priority text NOT NULL,
    workflow_id text NOT NULL,
    holder text,
    deaths integer NOT NULL,
    started boolean NOT NULL,
    finished boolean NOT NULL
);
CREATE TABLE public.workers (
    id text NOT NULL,
    gpu text NOT NULL,
    host text NOT NULL,
    revision text NOT NULL,
    gpu_in_use boolean NOT NULL,
    seen_at timestamp with time zone
);
INSERT INTO dbos.application_versions VALUES ('4492ff27-49ac-4cac-8df7-ef12b5ac1508', '1', 1798281487315, 1798281487315, 'tilebook');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.operation_outputs VALUES ('b6ff981e13e1b1a2-0000-94d5cbc5', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798281488514, 1798281488996, 'portable_json', 'tilebook', 1798281489000);
INSERT INTO dbos.queues VALUES ('dc78fa90-f932-4c3e-adc3-a1638de69a87', 'gpu:NVIDIA H100 80GB HBM3:992e4bc2372d', NULL, 1, NULL, NULL, true, false, 0.1, 1798281487373, 1798281487370, 'tilebook', NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_input VALUES ('b6ff981e13e1b1a2-0000-94d5cbc5', '{"namedArgs":{},"positionalArgs":["b6ff981e13e1b1a2-0000","b6ff981e13e1b1a2-0000-94d5cbc5"]}', 1798281485778);
INSERT INTO dbos.workflow_input VALUES ('cc473b09c66e813f-0000-22e35c7f', '{"namedArgs":{},"positionalArgs":["cc473b09c66e813f-0000","cc473b09c66e813f-0000-22e35c7f"]}', 1798281492462);
INSERT INTO dbos.workflow_output VALUES ('b6ff981e13e1b1a2-0000-94d5cbc5', 'null', NULL, 1798281489008);
INSERT INTO dbos.workflow_status VALUES ('b6ff981e13e1b1a2-0000-94d5cbc5', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798281485776, 1798281489008, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:992e4bc2372d', NULL, NULL, NULL, 1798281488496, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798281489008, 'null', NULL, NULL, false, 'tilebook', 'e5f575cd-65e0-4c6f-bece-842307801a98', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('cc473b09c66e813f-0000-22e35c7f', 'ENQUEUED', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798281492459, 1798281492459, NULL, NULL, NULL, NULL, 0, 'gpu:NVIDIA H100 80GB HBM3:992e4bc2372d', NULL, NULL, NULL, NULL, NULL, 10, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'tilebook', '35b527d1-61e2-4c67-baa2-b929275cba5f', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.books VALUES ('063bf587c180d30b', 'published', 'NVIDIA H100 80GB HBM3', 7, '2026-12-26 10:38:09.021126+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22313164353936366533353666223a207b22626c6f636b223a203235362c20226c6f6f70223a2066616c73652c2022726f7773223a20342c20227761727073223a20347d2c0a22356234343061303330633239223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203130373139322c202273706c69745f6b223a20312c2022737461676573223a2031302c202273776170223a2066616c73652c2022756e726f6c6c223a20347d2c0a22373834343863366462616539223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a2038363136382c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d2c0a22386265623961633164343063223a207b22626c6f636b223a203531322c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20312c20227761727073223a20327d2c0a22643638336361356662643764223a207b22626c6f636b5f6d223a203132382c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c2022736d656d5f6279746573223a203131353037322c2022737461676573223a20362c202273776170223a2066616c73652c20227761727073223a20347d2c0a22643837326131636362373265223a207b22626c6f636b73223a2031362c20227761727073223a20347d2c0a22653334626336313664333130223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2033322c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203130343630302c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20347d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203131322c20227370616365223a202266756c6c222c202274696d696e67223a2022706c61696e222c2022656e7472696573223a205b0a5b3132382c22363635386437623236343937222c22653334626336313664333130222c31302e38332c31382e38365d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22373834343863366462616539222c31302e34382c31302e34385d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22616262396666663431303334222c22643638336361356662643764222c31302e34322c31392e34375d0a5d7d2c0a7b226f70223a202267656d6d5f6d61736b6564222c20226e223a203236342c20226b223a203531322c202267726f757073223a20342c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b33322c22363635386437623236343937222c22356234343061303330633239222c31302e30392c31342e39365d0a5d7d2c0a7b226f70223a20227175616e74697a65222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22643837326131636362373265222c31332e33332c31382e38345d0a5d7d2c0a7b226f70223a2022726d736e6f726d222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22386265623961633164343063222c31322e34362c31342e35385d0a5d7d2c0a7b226f70223a2022736f66746d6178222c20226e223a203139322c20226b223a20302c202267726f757073223a20312c20226474797065223a202266703136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b36342c22363136363164313339343236222c22313164353936366533353666222c31332e312c31342e39315d0a5d7d0a5d7d0a');
INSERT INTO public.gpus VALUES ('NVIDIA H100 80GB HBM3', 90, 132, 232448);
INSERT INTO public.job_problems VALUES ('b6ff981e13e1b1a2', 4, 'b6ff981e13e1b1a2-0000', 'rmsnorm', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 1, NULL, NULL);
INSERT INTO public.job_problems VALUES ('b6ff981e13e1b1a2', 5, 'b6ff981e13e1b1a2-0000', 'quantize', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 2, NULL, NULL);
INSERT INTO public.job_problems VALUES ('b6ff981e13e1b1a2', 6, 'b6ff981e13e1b1a2-0000', 'softmax', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 3, NULL, NULL);
INSERT INTO public.job_problems VALUES ('b6ff981e13e1b1a2', 0, 'b6ff981e13e1b1a2-0000', 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 4, NULL, NULL);
INSERT INTO public.job_problems VALUES ('b6ff981e13e1b1a2', 1, 'b6ff981e13e1b1a2-0000', 'gemm', 128, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 112, 'full', 'plain', 'timed', 5, NULL, NULL);
INSERT INTO public.job_problems VALUES ('b6ff981e13e1b1a2', 2, 'b6ff981e13e1b1a2-0000', 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 6, NULL, NULL);
INSERT INTO public.job_problems VALUES ('b6ff981e13e1b1a2', 3, 'b6ff981e13e1b1a2-0000', 'gemm_masked', 32, 264, 512, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 7, NULL, NULL);
INSERT INTO public.job_problems VALUES ('cc473b09c66e813f', 0, 'cc473b09c66e813f-0000', 'transpose', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'pending', NULL, NULL, NULL);
INSERT INTO public.job_problems VALUES ('cc473b09c66e813f', 1, 'cc473b09c66e813f-0000', 'transpose', 128, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'pending', NULL, NULL, NULL);
INSERT INTO public.jobs VALUES ('b6ff981e13e1b1a2', 'finished', 'normal', '992e4bc2372d', false, false, '[]', 'done', NULL, '2026-12-26 10:38:05.761425+00', '2026-12-26 10:38:08.524908+00', '2026-12-26 10:38:08.991819+00');
INSERT INTO public.jobs VALUES ('cc473b09c66e813f', 'waiting', 'high', '992e4bc2372d', false, false, '[]', NULL, NULL, '2026-12-26 10:38:12.445514+00', NULL, NULL);
INSERT INTO public.misses VALUES ('gemm', 8, 392, 640, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 12, '2026-12-26 10:38:12.487843+00', NULL, NULL);
INSERT INTO public.misses VALUES ('rmsnorm', 4, 640, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 3, '2026-12-26 10:38:12.487843+00', NULL, NULL);
INSERT INTO public.result_counter VALUES (7);
INSERT INTO public.result_trials VALUES (1, '[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.46, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.6, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 14.58, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.85}]');
INSERT INTO public.result_trials VALUES (2, '[{"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 13.33, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 16.07}, {"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 18.84, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (3, '[{"config": {"block": 256, "warps": 4, "rows": 4, "loop": false}, "outcome": "timed", "time_us": 13.1, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false}, "outcome": "timed", "time_us": 14.91, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (4, '[{"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 10.48, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 11.33, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 12.92}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74904}, "outcome": "timed", "time_us": 13.14}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 13.3}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.77}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 15.07}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.23}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 15.45}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 15.65}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 15.73}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 18.11}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 18.34}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 19.22}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 19.29}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 19.93}]');
INSERT INTO public.result_trials VALUES (5, '[{"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 10.83, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 205080}, "outcome": "timed", "time_us": 11.74, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 13.53}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 13.75}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 14.28}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 15.06}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.95}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.05}, {"config": {"block_m": 128, "block_n": 32, "stages": 5, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113256}, "outcome": "timed", "time_us": 17.24}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 225288}, "outcome": "timed", "time_us": 17.81}, {"config": {"block_m": 128, "block_n": 32, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 218296}, "outcome": "timed", "time_us": 18.49}, {"config": {"block_m": 128, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 155800}, "outcome": "timed", "time_us": 18.86, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (6, '[{"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 10.42, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 12.14}, {"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 13.21}, {"config": {"block_m": 32, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 13.33}, {"config": {"block_m": 16, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 43264}, "outcome": "timed", "time_us": 13.41}, {"config": {"block_m": 16, "block_n": 32, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 14.09}, {"config": {"block_m": 16, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 26368}, "outcome": "timed", "time_us": 14.96}, {"config": {"block_m": 32, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.11}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.24}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 16.83}, {"config": {"block_m": 16, "block_n": 64, "stages": 6, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.54}, {"config": {"block_m": 32, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.92}, {"config": {"block_m": 16, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 18.46}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 18.95}, {"config": {"block_m": 64, "block_n": 128, "stages": 2, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 19.47, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (7, '[{"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 10.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 10.91, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.34}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 12.54}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 13.04}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 14.96, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.03}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.27}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.57}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 16.4}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.33}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.79}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 205080}, "outcome": "timed", "time_us": 18.36}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 18.91}, {"config": {"block_m": 64, "block_n": 48, "stages": 7, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 108424}, "outcome": "timed", "time_us": 19.39}]');
INSERT INTO public.results VALUES (1, 'rmsnorm', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}', 12.46, 0, 14.58, 'fake compiler', 'fake driver', '2026-12-26 10:38:08.90236+00');
INSERT INTO public.results VALUES (2, 'quantize', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 16, "warps": 4}', 13.33, 0, 18.84, 'fake compiler', 'fake driver', '2026-12-26 10:38:08.918156+00');
INSERT INTO public.results VALUES (3, 'softmax', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '61661d139426', '{"block": 256, "warps": 4, "rows": 4, "loop": false}', 13.1, 0, 14.91, 'fake compiler', 'fake driver', '2026-12-26 10:38:08.926684+00');
INSERT INTO public.results VALUES (4, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}', 10.48, 0, 10.48, 'fake compiler', 'fake driver', '2026-12-26 10:38:08.940466+00');
INSERT INTO public.results VALUES (5, 'gemm', 128, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 112, 'full', 'plain', '6658d7b26497', '{"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}', 10.83, 0, 18.86, 'fake compiler', 'fake driver', '2026-12-26 10:38:08.952739+00');
INSERT INTO public.results VALUES (6, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'abb9fff41034', '{"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}', 10.42, 0, 19.47, 'fake compiler', 'fake driver', '2026-12-26 10:38:08.963698+00');
INSERT INTO public.results VALUES (7, 'gemm_masked', 32, 264, 512, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}', 10.09, 0, 14.96, 'fake compiler', 'fake driver', '2026-12-26 10:38:08.977042+00');
INSERT INTO public.tasks VALUES ('b6ff981e13e1b1a2-0000', 'b6ff981e13e1b1a2', 'NVIDIA H100 80GB HBM3', '992e4bc2372d', 'normal', 'b6ff981e13e1b1a2-0000-94d5cbc5', NULL, 0, true, true);
INSERT INTO public.tasks VALUES ('cc473b09c66e813f-0000', 'cc473b09c66e813f', 'NVIDIA H100 80GB HBM3', '992e4bc2372d', 'high', 'cc473b09c66e813f-0000-22e35c7f', NULL, 0, false, false);
INSERT INTO public.workers VALUES ('GPU-fake-0', 'NVIDIA H100 80GB HBM3', 'host', '992e4bc2372d', false, NULL);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_pkey PRIMARY KEY (version_id);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_version_name_key UNIQUE (version_name);
ALTER TABLE ONLY dbos.dbos_migrations
    ADD CONSTRAINT dbos_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY dbos.durable_object_state
    ADD CONSTRAINT durable_object_state_pkey PRIMARY KEY (application_name, object_name, object_id, key);
ALTER TABLE ONLY dbos.event_dispatch_kv
    ADD CONSTRAINT event_dispatch_kv_pkey PRIMARY KEY (service_name, workflow_fn_name, key);
ALTER TABLE ONLY dbos.external_objects
    ADD CONSTRAINT external_objects_pkey PRIMARY KEY (store_id, object_key);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (message_uuid);
ALTER TABLE ONLY dbos.operation_outputs
    ADD CONSTRAINT operation_outputs_pkey PRIMARY KEY (workflow_uuid, function_id);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_name_key UNIQUE (name);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (queue_id);
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (workflow_uuid, key, "offset");
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_pkey PRIMARY KEY (workflow_uuid, function_id, key);
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_pkey PRIMARY KEY (workflow_uuid, key);
ALTER TABLE ONLY dbos.workflow_input
    ADD CONSTRAINT workflow_input_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_output
    ADD CONSTRAINT workflow_output_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_pkey PRIMARY KEY (schedule_id);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_schedule_name_key UNIQUE (schedule_name);
ALTER TABLE ONLY dbos.workflow_status
    ADD CONSTRAINT workflow_status_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.books
    ADD CONSTRAINT pk_books PRIMARY KEY (id);
ALTER TABLE ONLY public.gpus
    ADD CONSTRAINT pk_gpus PRIMARY KEY (name);
ALTER TABLE ONLY public.job_problems
    ADD CONSTRAINT pk_job_problems PRIMARY KEY (job_id, "position");
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);
ALTER TABLE ONLY public.misses
    ADD CONSTRAINT pk_misses PRIMARY KEY (op, m, n, k, groups, dtype, gpu, num_sms, space, timing);
ALTER TABLE ONLY public.result_trials
    ADD CONSTRAINT pk_result_trials PRIMARY KEY (result_id);
ALTER TABLE ONLY public.results
    ADD CONSTRAINT pk_results PRIMARY KEY (id);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT pk_tasks PRIMARY KEY (id);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);
CREATE INDEX idx_application_versions_owner_timestamp ON dbos.application_versions USING btree (application_name, version_timestamp DESC);
CREATE INDEX idx_application_versions_timestamp ON dbos.application_versions USING btree (version_timestamp DESC);
CREATE INDEX idx_external_objects_store_created_at ON dbos.external_objects USING btree (store_id, created_at);
CREATE INDEX idx_operation_outputs_completed_at_function_name_v2 ON dbos.operation_outputs USING btree (completed_at_epoch_ms, function_name) INCLUDE (application_name);
CREATE INDEX idx_operation_outputs_retention ON dbos.operation_outputs USING btree (retention_timestamp);
CREATE INDEX idx_workflow_input_retention ON dbos.workflow_input USING btree (retention_timestamp);
CREATE INDEX idx_workflow_output_retention ON dbos.workflow_output USING btree (retention_timestamp);
CREATE INDEX idx_workflow_status_archive_pending ON dbos.workflow_status USING btree (application_name, completed_at, workflow_uuid) WHERE (archive_pending IS TRUE);
CREATE INDEX idx_workflow_status_attributes ON dbos.workflow_status USING gin (attributes) WHERE (attributes IS NOT NULL);
CREATE INDEX idx_workflow_status_completed_at ON dbos.workflow_status USING btree (completed_at) WHERE (completed_at IS NOT NULL);
CREATE INDEX idx_workflow_status_deadline_v2 ON dbos.workflow_status USING btree (workflow_deadline_epoch_ms) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text, 'DELAYED'::text, 'SUSPENDED'::text])) AND (workflow_deadline_epoch_ms IS NOT NULL));
CREATE INDEX idx_workflow_status_delayed ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'DELAYED'::text);
CREATE INDEX idx_workflow_status_failed ON dbos.workflow_status USING btree (status, created_at) WHERE (status = ANY (ARRAY['ERROR'::text, 'CANCELLED'::text, 'MAX_RECOVERY_ATTEMPTS_EXCEEDED'::text]));
CREATE INDEX idx_workflow_status_forked_from ON dbos.workflow_status USING btree (forked_from) WHERE (forked_from IS NOT NULL);
CREATE INDEX idx_workflow_status_in_flight_v2 ON dbos.workflow_status USING btree (queue_name, status, priority, created_at) INCLUDE (application_name) WHERE (status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text]));
CREATE INDEX idx_workflow_status_object ON dbos.workflow_status USING btree (object_name, created_at) INCLUDE (application_name) WHERE (object_name IS NOT NULL);
CREATE INDEX idx_workflow_status_object_id ON dbos.workflow_status USING btree (object_id, created_at) INCLUDE (application_name) WHERE (object_id IS NOT NULL);
CREATE INDEX idx_workflow_status_parent_workflow_id ON dbos.workflow_status USING btree (parent_workflow_id) WHERE (parent_workflow_id IS NOT NULL);
CREATE INDEX idx_workflow_status_partition_dequeue_v3 ON dbos.workflow_status USING btree (queue_name, status, queue_partition_key, priority, created_at, workflow_uuid) INCLUDE (application_name) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text])) AND (queue_partition_key IS NOT NULL));
CREATE INDEX idx_workflow_status_pending ON dbos.workflow_status USING btree (created_at) WHERE (status = 'PENDING'::text);
CREATE INDEX idx_workflow_status_rate_limited ON dbos.workflow_status USING btree (queue_name, started_at_epoch_ms) WHERE (rate_limited = true);
CREATE INDEX idx_workflow_status_schedule_name ON dbos.workflow_status USING btree (schedule_name) WHERE (schedule_name IS NOT NULL);
CREATE INDEX idx_workflow_status_started_at ON dbos.workflow_status USING btree (started_at_epoch_ms) WHERE (started_at_epoch_ms IS NOT NULL);
CREATE INDEX idx_workflow_status_suspended ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'SUSPENDED'::text);
CREATE INDEX idx_workflow_topic ON dbos.notifications USING btree (destination_uuid, topic);
CREATE UNIQUE INDEX uq_application_versions_owner_version ON dbos.application_versions USING btree (application_name, version_name) WHERE (application_name IS NOT NULL);
CREATE UNIQUE INDEX uq_application_versions_unclaimed_version ON dbos.application_versions USING btree (version_name) WHERE (application_name IS NULL);
CREATE UNIQUE INDEX uq_workflow_status_dedup_id ON dbos.workflow_status USING btree (queue_name, deduplication_id) WHERE (deduplication_id IS NOT NULL);
CREATE INDEX workflow_status_created_at_index ON dbos.workflow_status USING btree (created_at);
CREATE INDEX ix_job_problems_job_id_status ON public.job_problems USING btree (job_id, status);
CREATE INDEX ix_job_problems_task_id ON public.job_problems USING btree (task_id);
CREATE INDEX ix_jobs_created_at ON public.jobs USING btree (created_at);
CREATE INDEX ix_jobs_ending ON public.jobs USING btree (ending);
CREATE INDEX ix_misses_count ON public.misses USING btree (count);
CREATE INDEX ix_results_n_k_m ON public.results USING btree (n, k, m);
CREATE INDEX ix_tasks_finished ON public.tasks USING btree (finished);
CREATE INDEX ix_tasks_job_id ON public.tasks USING btree (job_id);
CREATE TRIGGER dbos_notifications_trigger AFTER INSERT ON dbos.notifications FOR EACH ROW EXECUTE FUNCTION dbos.notifications_function();
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_destination_uuid_fkey FOREIGN KEY (destination_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY public.job_problems
    ADD CONSTRAINT fk_job_problems_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);
ALTER TABLE ONLY public.job_problems
    ADD CONSTRAINT fk_job_problems_result_id FOREIGN KEY (result_id) REFERENCES public.results(id);
ALTER TABLE ONLY public.job_problems
    ADD CONSTRAINT fk_job_problems_task_id FOREIGN KEY (task_id) REFERENCES public.tasks(id);
ALTER TABLE ONLY public.misses
    ADD CONSTRAINT fk_misses_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);
ALTER TABLE ONLY public.result_trials
    ADD CONSTRAINT fk_result_trials_result_id FOREIGN KEY (result_id) REFERENCES public.results(id);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT fk_tasks_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);
