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
CREATE TABLE public.added_results (
    result_id integer NOT NULL,
    addition_id text NOT NULL,
    repeated boolean NOT NULL
);
CREATE TABLE public.additions (
    id text NOT NULL,
    kind text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    withdrawn_at timestamp with time zone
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
CREATE TABLE public.deployments (
    id text NOT NULL,
    name text NOT NULL,
    engine text,
    gpu text NOT NULL,
    layers json NOT NULL,
    tried_kernels text,
    job_id text,
    created_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE TABLE public.gpus (
    name text NOT NULL,
    arch integer NOT NULL,
    num_sms integer NOT NULL,
    smem_bytes integer NOT NULL
);
CREATE TABLE public.job_plans (
    job_id text NOT NULL,
    layers json NOT NULL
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
    trials json,
    variant text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.jobs (
    id text NOT NULL,
    name text,
    priority text NOT NULL,
    force boolean NOT NULL,
    for_model boolean NOT NULL,
    skipped json NOT NULL,
    ending text,
    error text,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    summary text,
    notes json DEFAULT '[]'::json NOT NULL,
    share double precision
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
    job_id text,
    variant text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.name_moves (
    name text NOT NULL,
    step integer NOT NULL,
    action text NOT NULL,
    book_id text,
    moved_at timestamp with time zone NOT NULL,
    books json DEFAULT '{}'::json NOT NULL,
    undo json DEFAULT '{}'::json NOT NULL
);
CREATE TABLE public.ops (
    name text NOT NULL,
    outline json NOT NULL
);
CREATE TABLE public.result_counter (
    last_id integer NOT NULL,
    probed_at timestamp with time zone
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
    created_at timestamp with time zone NOT NULL,
    variant text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.tasks (
    id text NOT NULL,
    job_id text NOT NULL,
    gpu text NOT NULL,
    workflow_id text NOT NULL,
    holder text,
    deaths integer NOT NULL,
    kernels json DEFAULT '{}'::json NOT NULL
);
CREATE TABLE public.workers (
    id text NOT NULL,
    gpu text NOT NULL,
    host text NOT NULL,
    gpu_in_use boolean NOT NULL,
    seen_at timestamp with time zone,
    kernels json DEFAULT '{}'::json NOT NULL,
    fault text
);
INSERT INTO dbos.application_versions VALUES ('2187c0d4-de5e-4040-8e0a-5f997a682332', '1', 1798615614211, 1798615614211, 'tilebook');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.operation_outputs VALUES ('9dd52be3933a55de-0000-12733c8a', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615615396, 1798615616173, 'portable_json', 'tilebook', 1798615616176);
INSERT INTO dbos.operation_outputs VALUES ('9dd52be3933a55de-0001-da48f3dd', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615616230, 1798615616293, 'portable_json', 'tilebook', 1798615616294);
INSERT INTO dbos.operation_outputs VALUES ('9dd52be3933a55de-0002-16881101', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615616339, 1798615616413, 'portable_json', 'tilebook', 1798615616415);
INSERT INTO dbos.operation_outputs VALUES ('9dd52be3933a55de-0003-42bbf8c2', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615616463, 1798615616562, 'portable_json', 'tilebook', 1798615616563);
INSERT INTO dbos.operation_outputs VALUES ('9dd52be3933a55de-0004-90dfe857', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615616577, 1798615616655, 'portable_json', 'tilebook', 1798615616656);
INSERT INTO dbos.operation_outputs VALUES ('612677c140dcb626-0000-b4204268', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615616818, 1798615616908, 'portable_json', 'tilebook', 1798615616910);
INSERT INTO dbos.operation_outputs VALUES ('612677c140dcb626-0001-39cb8c63', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615616943, 1798615617056, 'portable_json', 'tilebook', 1798615617058);
INSERT INTO dbos.operation_outputs VALUES ('612677c140dcb626-0002-0b1d55d9', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798615617178, 1798615617310, 'portable_json', 'tilebook', 1798615617311);
INSERT INTO dbos.queues VALUES ('16540564-4c3b-42f9-b553-23c92ef3cb6a', 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, 1, NULL, NULL, true, false, 0.1, 1798615614249, 1798615614248, 'tilebook', NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_input VALUES ('9dd52be3933a55de-0000-12733c8a', '{"namedArgs":{},"positionalArgs":["9dd52be3933a55de-0000","9dd52be3933a55de-0000-12733c8a"]}', 1798615612521);
INSERT INTO dbos.workflow_input VALUES ('9dd52be3933a55de-0001-da48f3dd', '{"namedArgs":{},"positionalArgs":["9dd52be3933a55de-0001","9dd52be3933a55de-0001-da48f3dd"]}', 1798615612529);
INSERT INTO dbos.workflow_input VALUES ('9dd52be3933a55de-0002-16881101', '{"namedArgs":{},"positionalArgs":["9dd52be3933a55de-0002","9dd52be3933a55de-0002-16881101"]}', 1798615612535);
INSERT INTO dbos.workflow_input VALUES ('9dd52be3933a55de-0003-42bbf8c2', '{"namedArgs":{},"positionalArgs":["9dd52be3933a55de-0003","9dd52be3933a55de-0003-42bbf8c2"]}', 1798615612537);
INSERT INTO dbos.workflow_input VALUES ('9dd52be3933a55de-0004-90dfe857', '{"namedArgs":{},"positionalArgs":["9dd52be3933a55de-0004","9dd52be3933a55de-0004-90dfe857"]}', 1798615612550);
INSERT INTO dbos.workflow_input VALUES ('612677c140dcb626-0000-b4204268', '{"namedArgs":{},"positionalArgs":["612677c140dcb626-0000","612677c140dcb626-0000-b4204268"]}', 1798615616699);
INSERT INTO dbos.workflow_input VALUES ('612677c140dcb626-0001-39cb8c63', '{"namedArgs":{},"positionalArgs":["612677c140dcb626-0001","612677c140dcb626-0001-39cb8c63"]}', 1798615616701);
INSERT INTO dbos.workflow_input VALUES ('612677c140dcb626-0002-0b1d55d9', '{"namedArgs":{},"positionalArgs":["612677c140dcb626-0002","612677c140dcb626-0002-0b1d55d9"]}', 1798615616703);
INSERT INTO dbos.workflow_input VALUES ('d4e424e27564e957-0000-2ef1f274', '{"namedArgs":{},"positionalArgs":["d4e424e27564e957-0000","d4e424e27564e957-0000-2ef1f274"]}', 1798615623856);
INSERT INTO dbos.workflow_output VALUES ('9dd52be3933a55de-0000-12733c8a', 'null', NULL, 1798615616181);
INSERT INTO dbos.workflow_output VALUES ('9dd52be3933a55de-0001-da48f3dd', 'null', NULL, 1798615616300);
INSERT INTO dbos.workflow_output VALUES ('9dd52be3933a55de-0002-16881101', 'null', NULL, 1798615616416);
INSERT INTO dbos.workflow_output VALUES ('9dd52be3933a55de-0003-42bbf8c2', 'null', NULL, 1798615616565);
INSERT INTO dbos.workflow_output VALUES ('9dd52be3933a55de-0004-90dfe857', 'null', NULL, 1798615616657);
INSERT INTO dbos.workflow_output VALUES ('612677c140dcb626-0000-b4204268', 'null', NULL, 1798615616911);
INSERT INTO dbos.workflow_output VALUES ('612677c140dcb626-0001-39cb8c63', 'null', NULL, 1798615617060);
INSERT INTO dbos.workflow_output VALUES ('612677c140dcb626-0002-0b1d55d9', 'null', NULL, 1798615617312);
INSERT INTO dbos.workflow_status VALUES ('9dd52be3933a55de-0000-12733c8a', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615612518, 1798615616181, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615615370, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615616181, 'null', NULL, NULL, false, 'tilebook', '7be282b8-026c-4e4b-ae8e-fe31f1d7f4f5', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('9dd52be3933a55de-0001-da48f3dd', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615612529, 1798615616300, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615616214, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615616300, 'null', NULL, NULL, false, 'tilebook', 'd7f5190b-5c12-4e04-a3b9-5e32cc77c56b', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('9dd52be3933a55de-0002-16881101', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615612530, 1798615616416, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615616330, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615616416, 'null', NULL, NULL, false, 'tilebook', '6710ac4f-85fa-46d1-80db-c04a16cc3f92', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('9dd52be3933a55de-0003-42bbf8c2', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615612537, 1798615616565, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615616455, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615616565, 'null', NULL, NULL, false, 'tilebook', '384ee632-2767-4f31-bec2-2513a3229999', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('9dd52be3933a55de-0004-90dfe857', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615612538, 1798615616657, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615616570, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615616657, 'null', NULL, NULL, false, 'tilebook', '3d97c76e-1279-4de7-90e0-505ec9cd6215', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('612677c140dcb626-0000-b4204268', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615616699, 1798615616911, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615616792, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615616911, 'null', NULL, NULL, false, 'tilebook', 'ee0e43e1-dca5-4470-8147-38a22014c994', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('612677c140dcb626-0001-39cb8c63', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615616701, 1798615617060, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615616930, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615617060, 'null', NULL, NULL, false, 'tilebook', '8e8814c8-d4d0-46de-906b-c62e54af660f', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('612677c140dcb626-0002-0b1d55d9', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798615616703, 1798615617312, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, 1798615617164, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798615617312, 'null', NULL, NULL, false, 'tilebook', '3b282ce8-fbd4-497f-bdad-de871516c43c', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('d4e424e27564e957-0000-2ef1f274', 'ENQUEUED', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798615623855, 1798615623855, NULL, NULL, NULL, NULL, 0, 'gpu:NVIDIA H100 80GB HBM3:e2cbaf8150e2', NULL, NULL, NULL, NULL, NULL, 10, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'tilebook', '9af0cacc-cdff-4f5f-be1b-508b896a67fa', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.added_results VALUES (1, '9dd52be3933a55de', false);
INSERT INTO public.added_results VALUES (2, '9dd52be3933a55de', false);
INSERT INTO public.added_results VALUES (3, '9dd52be3933a55de', false);
INSERT INTO public.added_results VALUES (4, '9dd52be3933a55de', false);
INSERT INTO public.added_results VALUES (5, '9dd52be3933a55de', false);
INSERT INTO public.added_results VALUES (6, '9dd52be3933a55de', false);
INSERT INTO public.added_results VALUES (7, '9dd52be3933a55de', false);
INSERT INTO public.added_results VALUES (8, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (9, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (10, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (11, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (12, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (13, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (14, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (15, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (16, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (17, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (18, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (19, '612677c140dcb626', false);
INSERT INTO public.added_results VALUES (20, '027fa9154792d4b7', false);
INSERT INTO public.added_results VALUES (21, '027fa9154792d4b7', false);
INSERT INTO public.added_results VALUES (22, 'f0a3c1b9833fb9e8', false);
INSERT INTO public.added_results VALUES (23, '9b452ce8f12838bb', false);
INSERT INTO public.added_results VALUES (24, '4e5591672d147bb5', false);
INSERT INTO public.added_results VALUES (25, 'd56960a9a98cbe25', false);
INSERT INTO public.added_results VALUES (26, 'ca6dd1e8c0799dc2', false);
INSERT INTO public.added_results VALUES (27, 'ca6dd1e8c0799dc2', false);
INSERT INTO public.added_results VALUES (26, '532f8ebc4b6e256f', false);
INSERT INTO public.added_results VALUES (27, '532f8ebc4b6e256f', false);
INSERT INTO public.additions VALUES ('9dd52be3933a55de', 'job', '2026-12-30 07:26:56.153056+00', NULL);
INSERT INTO public.additions VALUES ('612677c140dcb626', 'job', '2026-12-30 07:26:56.864513+00', NULL);
INSERT INTO public.additions VALUES ('027fa9154792d4b7', 'upload', '2026-12-30 07:27:03.091678+00', NULL);
INSERT INTO public.additions VALUES ('f0a3c1b9833fb9e8', 'import', '2026-12-30 07:27:03.156151+00', NULL);
INSERT INTO public.additions VALUES ('4e5591672d147bb5', 'import', '2026-12-30 07:27:03.23997+00', NULL);
INSERT INTO public.additions VALUES ('d56960a9a98cbe25', 'import', '2026-12-30 07:27:03.276005+00', NULL);
INSERT INTO public.additions VALUES ('9b452ce8f12838bb', 'import', '2026-12-30 07:27:03.195988+00', '2026-12-30 07:27:03.300538+00');
INSERT INTO public.additions VALUES ('ca6dd1e8c0799dc2', 'upload', '2026-12-30 07:27:03.35938+00', NULL);
INSERT INTO public.additions VALUES ('532f8ebc4b6e256f', 'kernel', '2026-12-30 07:27:03.399331+00', '2026-12-30 07:27:03.406918+00');
INSERT INTO public.alembic_version VALUES ('0008');
INSERT INTO public.books VALUES ('f0a3c1b9833fb9e8', NULL, 'NVIDIA H100 80GB HBM3', 1, '2026-12-30 07:27:03.157068+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c392e302c31382e305d0a5d7d0a5d7d0a');
INSERT INTO public.books VALUES ('9b452ce8f12838bb', NULL, 'NVIDIA H100 80GB HBM3', 1, '2026-12-30 07:27:03.196672+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c312e302c322e305d0a5d7d0a5d7d0a');
INSERT INTO public.books VALUES ('d56960a9a98cbe25', NULL, 'NVIDIA H200', 1, '2026-12-30 07:27:03.276696+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e56494449412048323030222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c372e302c31342e305d0a5d7d0a5d7d0a');
INSERT INTO public.books VALUES ('7934dcd2d65a7934', 'published', 'NVIDIA H100 80GB HBM3', 21, '2026-12-30 07:27:03.44315+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20322c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22313164353936366533353666223a207b22626c6f636b223a203235362c20226c6f6f70223a2066616c73652c2022726f7773223a20342c20227761727073223a20347d2c0a22356161623565326266653939223a207b22424c4f434b223a20313032342c20226d61786e726567223a206e756c6c2c20226d6f6465223a202274776f20776f726473222c20227363616c65223a20302e357d2c0a22356234343061303330633239223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203130373139322c202273706c69745f6b223a20312c2022737461676573223a2031302c202273776170223a2066616c73652c2022756e726f6c6c223a20347d2c0a22356431383937356132646330223a207b22626c6f636b5f6d223a2031362c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a203136363136382c202273706c69745f6b223a20312c2022737461676573223a2031362c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22363532366233363533376165223a207b22626c6f636b5f6d223a20382c2022626c6f636b5f6e223a203132382c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a203232383230302c202273706c69745f6b223a20312c2022737461676573223a2031332c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d2c0a22366561646133643436633836223a207b22626c6f636b73223a20382c20227761727073223a20347d2c0a22373233623665333862336563223a207b22626c6f636b5f6d223a2031362c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203131343234382c202273706c69745f6b223a20312c2022737461676573223a2031312c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22373362353037613239353438223a207b22626c6f636b5f6d223a20382c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203131333838302c202273706c69745f6b223a20342c2022737461676573223a2031322c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22373635353833366236626139223a207b22626c6f636b223a203235362c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20342c20227761727073223a20347d2c0a22373834343863366462616539223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a2038363136382c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d2c0a22386265623961633164343063223a207b22626c6f636b223a203531322c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20312c20227761727073223a20327d2c0a22386531323262393434653762223a207b22424c4f434b223a203235362c20226d61786e726567223a206e756c6c2c20226d6f6465223a202274776f20776f726473222c20227363616c65223a20302e357d2c0a22636234353835303337313861223a207b22626c6f636b223a20313032342c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20312c20227761727073223a20347d2c0a22643638336361356662643764223a207b22626c6f636b5f6d223a203132382c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c2022736d656d5f6279746573223a203131353037322c2022737461676573223a20362c202273776170223a2066616c73652c20227761727073223a20347d2c0a22643837326131636362373265223a207b22626c6f636b73223a2031362c20227761727073223a20347d2c0a22653334626336313664333130223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2033322c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203130343630302c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20347d0a7d2c0a22736861706573223a205b0a7b226f70223a20226164645f726d736e6f726d222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22386265623961633164343063222c31302e34342c31392e39365d0a5d7d2c0a7b226f70223a20226164645f726d736e6f726d5f7175616e74697a65222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22373635353833366236626139222c31302e38372c31312e345d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203131322c20227370616365223a202266756c6c222c202274696d696e67223a2022706c61696e222c2022656e7472696573223a205b0a5b3132382c22363635386437623236343937222c22653334626336313664333130222c31302e38332c31382e38365d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22373834343863366462616539222c31302e34382c31302e34385d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22616262396666663431303334222c22643638336361356662643764222c31302e34322c31392e34375d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c382e302c31362e305d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20313032342c20226b223a20313032342c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22373362353037613239353438222c31302e31312c31372e37335d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20313032342c20226b223a20323034382c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22373233623665333862336563222c31312e32392c31392e32365d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20323034382c20226b223a20313032342c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363532366233363533376165222c31302e34362c31392e39315d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20343039362c20226b223a20313032342c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22356431383937356132646330222c31302e30342c31362e32355d0a5d7d2c0a7b226f70223a202267656d6d5f6d61736b6564222c20226e223a203236342c20226b223a203531322c202267726f757073223a20342c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b33322c22363635386437623236343937222c22356234343061303330633239222c31302e30392c31342e39365d0a5d7d2c0a7b226f70223a20227175616e74697a65222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22643837326131636362373265222c31332e33332c31382e38345d0a5d7d2c0a7b226f70223a20227175616e74697a65222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22366561646133643436633836222c31322e332c31322e335d0a5d7d2c0a7b226f70223a20227175616e74697a65222c20226e223a20323034382c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22643837326131636362373265222c31302e33372c31392e34355d0a5d7d2c0a7b226f70223a2022726d736e6f726d222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22386265623961633164343063222c31322e34362c31342e35385d0a5d7d2c0a7b226f70223a2022726d736e6f726d222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22636234353835303337313861222c31322e34392c31372e37345d0a5d7d2c0a7b226f70223a2022726d736e6f726d5f7175616e74697a65222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22386265623961633164343063222c31312e34392c31372e31335d0a5d7d2c0a7b226f70223a202273696c755f6d756c5f7175616e74697a65222c20226e223a20323034382c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22366561646133643436633836222c31342e37322c31342e37325d0a5d7d2c0a7b226f70223a2022736f66746d6178222c20226e223a203139322c20226b223a20302c202267726f757073223a20312c20226474797065223a202266703136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b36342c22363136363164313339343236222c22313164353936366533353666222c31332e312c31342e39315d0a5d7d2c0a7b226f70223a202274686569722e7363616e222c20226e223a20312c20226b223a20302c202267726f757073223a20312c20226474797065223a2022616e79222c20226e756d5f736d73223a203133322c20227370616365223a20226175746f74756e65222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a20224e3d313032342c783d746f7263682e62666c6f61743136222c2022656e7472696573223a205b0a5b312c2230663361396335316432376265363438222c22386531323262393434653762222c31322e352c6e756c6c5d0a5d7d2c0a7b226f70223a202274686569722e7363616e222c20226e223a20312c20226b223a20302c202267726f757073223a20312c20226474797065223a2022616e79222c20226e756d5f736d73223a203133322c20227370616365223a20226175746f74756e65222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a20224e3d343039362c783d746f7263682e62666c6f61743136222c2022656e7472696573223a205b0a5b312c2230663361396335316432376265363438222c22356161623565326266653939222c31322e352c6e756c6c5d0a5d7d0a5d7d0a');
INSERT INTO public.deployments VALUES ('65e652ae03d2bbd9', 'a model', 'vllm', 'NVIDIA H100 80GB HBM3', '[{"op": "gemm", "k": 640, "name": "layers.*.o_proj", "n": 392, "calls": 1}, {"name": "lm_head", "reason": "it is bf16", "calls": 1}]', NULL, NULL, '2026-12-30 07:27:03.762155+00', '2026-12-30 07:27:03.762155+00');
INSERT INTO public.gpus VALUES ('NVIDIA H200', 90, 132, 232448);
INSERT INTO public.gpus VALUES ('NVIDIA H100 80GB HBM3', 90, 132, 232448);
INSERT INTO public.job_plans VALUES ('612677c140dcb626', '[{"name": "qkv_proj", "op": "gemm", "n": 2048, "k": 1024, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "o_proj", "op": "gemm", "n": 1024, "k": 1024, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "mlp.gate_up_proj", "op": "gemm", "n": 4096, "k": 1024, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "mlp.down_proj", "op": "gemm", "n": 1024, "k": 2048, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "input_layernorm", "op": "rmsnorm", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "bf16", "calls": 0, "rows": {"16": 16}}, {"name": "input_layernorm", "op": "rmsnorm_quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 1, "rows": {"16": 16}}, {"name": "input_layernorm", "op": "add_rmsnorm_quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 1, "rows": {"16": 16}}, {"name": "post_attention_layernorm", "op": "add_rmsnorm_quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "final_norm", "op": "add_rmsnorm", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "bf16", "calls": 1, "rows": {"16": 16}}, {"name": "qkv_proj.input", "op": "quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 6, "rows": {"16": 16}}, {"name": "mlp.down_proj.input", "op": "quantize", "n": 2048, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "mlp.act_fn", "op": "silu_mul_quantize", "n": 2048, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}]');
INSERT INTO public.job_problems VALUES ('9dd52be3933a55de', 4, NULL, 'rmsnorm', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 1, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('9dd52be3933a55de', 5, NULL, 'quantize', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 2, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('9dd52be3933a55de', 6, NULL, 'softmax', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 3, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('9dd52be3933a55de', 0, NULL, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 4, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('9dd52be3933a55de', 1, NULL, 'gemm', 128, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 112, 'full', 'plain', 'timed', 5, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('9dd52be3933a55de', 3, NULL, 'gemm_masked', 32, 264, 512, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 6, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('9dd52be3933a55de', 2, NULL, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 7, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 4, NULL, 'rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 8, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 5, NULL, 'rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 9, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 6, NULL, 'add_rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 10, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 7, NULL, 'add_rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 11, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 8, NULL, 'quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 12, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 9, NULL, 'quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 13, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 10, NULL, 'silu_mul_quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 14, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 0, NULL, 'gemm', 16, 2048, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 15, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 1, NULL, 'gemm', 16, 1024, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 16, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 2, NULL, 'gemm', 16, 4096, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 17, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('612677c140dcb626', 3, NULL, 'gemm', 16, 1024, 2048, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 19, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('d4e424e27564e957', 0, 'd4e424e27564e957-0000', 'transpose', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'pending', NULL, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('d4e424e27564e957', 1, 'd4e424e27564e957-0000', 'transpose', 128, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'pending', NULL, NULL, NULL, '');
INSERT INTO public.jobs VALUES ('9dd52be3933a55de', 'finished', 'normal', false, false, '[]', 'done', NULL, '2026-12-30 07:26:52.502415+00', '2026-12-30 07:26:55.412104+00', '2026-12-30 07:26:56.65063+00', 'gemm 16x264x512 and 6 more, on H100 80GB HBM3', '[]', NULL);
INSERT INTO public.jobs VALUES ('612677c140dcb626', 'model', 'normal', false, true, '[]', 'done', NULL, '2026-12-30 07:26:56.693139+00', '2026-12-30 07:26:56.824591+00', '2026-12-30 07:26:57.299635+00', 'A model, tp 1, on H100 80GB HBM3', '[]', 1);
INSERT INTO public.jobs VALUES ('d4e424e27564e957', 'waiting', 'high', false, false, '[]', NULL, NULL, '2026-12-30 07:27:03.82735+00', NULL, NULL, 'transpose 64x192 and 1 more, on H100 80GB HBM3', '[]', NULL);
INSERT INTO public.misses VALUES ('gemm', 8, 392, 640, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 12, '2026-12-30 07:27:03.891288+00', NULL, NULL, '');
INSERT INTO public.misses VALUES ('rmsnorm', 4, 640, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 3, '2026-12-30 07:27:03.891288+00', NULL, NULL, '');
INSERT INTO public.name_moves VALUES ('prod', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-30 07:27:03.476865+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('prod', 2, 'set', '9b452ce8f12838bb', '2026-12-30 07:27:03.499165+00', '{"NVIDIA H100 80GB HBM3": "9b452ce8f12838bb"}', '{}');
INSERT INTO public.name_moves VALUES ('prod', 3, 'back', 'f0a3c1b9833fb9e8', '2026-12-30 07:27:03.520642+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{}');
INSERT INTO public.name_moves VALUES ('prod', 4, 'set', '7934dcd2d65a7934', '2026-12-30 07:27:03.537551+00', '{"NVIDIA H100 80GB HBM3": "7934dcd2d65a7934"}', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}');
INSERT INTO public.name_moves VALUES ('mixed', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-30 07:27:03.56122+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('mixed', 2, 'set', 'd56960a9a98cbe25', '2026-12-30 07:27:03.577823+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8", "NVIDIA H200": "d56960a9a98cbe25"}', '{"NVIDIA H200": null}');
INSERT INTO public.name_moves VALUES ('removed', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-30 07:27:03.598921+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('removed', 2, 'set', '7934dcd2d65a7934', '2026-12-30 07:27:03.618959+00', '{"NVIDIA H100 80GB HBM3": "7934dcd2d65a7934"}', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}');
INSERT INTO public.name_moves VALUES ('removed', 3, 'remove', NULL, '2026-12-30 07:27:03.63622+00', '{}', '{"NVIDIA H100 80GB HBM3": "7934dcd2d65a7934"}');
INSERT INTO public.name_moves VALUES ('revived', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-30 07:27:03.655582+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('revived', 2, 'remove', NULL, '2026-12-30 07:27:03.669004+00', '{}', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}');
INSERT INTO public.name_moves VALUES ('revived', 3, 'set', '7934dcd2d65a7934', '2026-12-30 07:27:03.690534+00', '{"NVIDIA H100 80GB HBM3": "7934dcd2d65a7934"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('orphan', 1, 'set', '4e5591672d147bb5', '2026-12-30 07:27:03.708382+00', '{"NVIDIA H100 80GB HBM3": "4e5591672d147bb5"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('orphan', 2, 'set', '7934dcd2d65a7934', '2026-12-30 07:27:03.72395+00', '{"NVIDIA H100 80GB HBM3": "7934dcd2d65a7934"}', '{"NVIDIA H100 80GB HBM3": "4e5591672d147bb5"}');
INSERT INTO public.result_counter VALUES (27, '2026-12-30 07:26:56.360594+00');
INSERT INTO public.result_trials VALUES (1, '[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.46, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.6, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 14.58, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.85}]');
INSERT INTO public.result_trials VALUES (2, '[{"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 13.33, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 16.07}, {"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 18.84, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (3, '[{"config": {"block": 256, "warps": 4, "rows": 4, "loop": false}, "outcome": "timed", "time_us": 13.1, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false}, "outcome": "timed", "time_us": 14.91, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (4, '[{"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 10.48, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 11.33, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 12.92}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74904}, "outcome": "timed", "time_us": 13.14}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 13.3}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.77}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 15.07}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.23}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 15.45}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 15.65}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 15.73}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 18.11}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 18.34}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 19.22}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 19.29}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 19.93}]');
INSERT INTO public.result_trials VALUES (5, '[{"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 10.83, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 205080}, "outcome": "timed", "time_us": 11.74, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 13.53}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 13.75}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 14.28}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 15.06}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.95}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.05}, {"config": {"block_m": 128, "block_n": 32, "stages": 5, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113256}, "outcome": "timed", "time_us": 17.24}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 225288}, "outcome": "timed", "time_us": 17.81}, {"config": {"block_m": 128, "block_n": 32, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 218296}, "outcome": "timed", "time_us": 18.49}, {"config": {"block_m": 128, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 155800}, "outcome": "timed", "time_us": 18.86, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (6, '[{"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 10.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 10.91, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.34}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 12.54}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 13.04}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 14.96, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.03}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 15.04}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.27}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.57}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 16.4}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.33}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 225288}, "outcome": "timed", "time_us": 17.75}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.79}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 18.91}]');
INSERT INTO public.result_trials VALUES (7, '[{"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 10.42, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 12.14}, {"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 13.21}, {"config": {"block_m": 32, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 13.33}, {"config": {"block_m": 16, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 43264}, "outcome": "timed", "time_us": 13.41}, {"config": {"block_m": 16, "block_n": 32, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 14.09}, {"config": {"block_m": 16, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 26368}, "outcome": "timed", "time_us": 14.96}, {"config": {"block_m": 32, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.11}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.24}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 16.83}, {"config": {"block_m": 16, "block_n": 64, "stages": 6, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.54}, {"config": {"block_m": 32, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.92}, {"config": {"block_m": 16, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 18.46}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 18.95}, {"config": {"block_m": 64, "block_n": 128, "stages": 2, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 19.47, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (8, '[{"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.49, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 16.43}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 17.74, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.86}]');
INSERT INTO public.result_trials VALUES (9, '[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 11.49, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.87, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 17.13, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 19.28}]');
INSERT INTO public.result_trials VALUES (10, '[{"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 10.87, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 11.4, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 11.54, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 14.06}]');
INSERT INTO public.result_trials VALUES (11, '[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 10.44, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 11.35, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.31}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 19.96, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (12, '[{"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 12.3, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 19.57}, {"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 19.82}]');
INSERT INTO public.result_trials VALUES (13, '[{"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 10.37, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 18.18}, {"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 19.45, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (14, '[{"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 14.72, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 16.11}, {"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 16.15}]');
INSERT INTO public.result_trials VALUES (15, '[{"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 10.46, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 10.9, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 11.08, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 12.05}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 12.06}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 12.64}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 75928}, "outcome": "timed", "time_us": 13.44}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 13.73}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 14.03}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 14.55}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 15.25}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 15.34}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 17.62}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 108408}, "outcome": "timed", "time_us": 17.64}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 17.69}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 19.91, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (16, '[{"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}, "outcome": "timed", "time_us": 10.11, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 10.44, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 10.68, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 11.21, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 11.52, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 12.77}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 13.53}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 13.84}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 13.87}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 14.57}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 14.97}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.06}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 17.73, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 18.96}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 19.44}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 19.88}]');
INSERT INTO public.result_trials VALUES (17, '[{"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 10.04, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 10.56, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 115576}, "outcome": "timed", "time_us": 11.59}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 11.62}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 12.49}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 13.05}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 14.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 14.77}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.01}, {"config": {"block_m": 16, "block_n": 64, "stages": 7, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74760}, "outcome": "timed", "time_us": 15.97}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 75928}, "outcome": "timed", "time_us": 16.23}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 16.25, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107384}, "outcome": "timed", "time_us": 16.91}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 17.91}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 19.33}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 19.8}]');
INSERT INTO public.result_trials VALUES (18, '[{"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 11.2, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 11.29, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 169240}, "outcome": "timed", "time_us": 11.69, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 12.13, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.6}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 13.84}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 14.24}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 14.25}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 106936}, "outcome": "timed", "time_us": 15.05}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}, "outcome": "timed", "time_us": 16.71}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 17.31}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 18.09}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 18.48}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 19.26, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 19.88}]');
INSERT INTO public.result_trials VALUES (19, '[{"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 11.2, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 11.29, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 169240}, "outcome": "timed", "time_us": 11.69, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 12.13, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.6}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 13.84}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 14.24}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 14.25}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 106936}, "outcome": "timed", "time_us": 15.05}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}, "outcome": "timed", "time_us": 16.71}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 17.31}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 18.09}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 18.48}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 19.26, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 19.88}]');
INSERT INTO public.result_trials VALUES (20, '[]');
INSERT INTO public.result_trials VALUES (21, '[]');
INSERT INTO public.result_trials VALUES (22, '[]');
INSERT INTO public.result_trials VALUES (23, '[]');
INSERT INTO public.result_trials VALUES (24, '[]');
INSERT INTO public.result_trials VALUES (25, '[]');
INSERT INTO public.result_trials VALUES (26, '[]');
INSERT INTO public.result_trials VALUES (27, '[]');
INSERT INTO public.results VALUES (1, 'rmsnorm', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}', 12.46, 0, 14.58, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.144416+00', '');
INSERT INTO public.results VALUES (2, 'quantize', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 16, "warps": 4}', 13.33, 0, 18.84, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.275272+00', '');
INSERT INTO public.results VALUES (3, 'softmax', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '61661d139426', '{"block": 256, "warps": 4, "rows": 4, "loop": false}', 13.1, 0, 14.91, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.388561+00', '');
INSERT INTO public.results VALUES (4, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}', 10.48, 0, 10.48, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.499598+00', '');
INSERT INTO public.results VALUES (5, 'gemm', 128, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 112, 'full', 'plain', '6658d7b26497', '{"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}', 10.83, 0, 18.86, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.520254+00', '');
INSERT INTO public.results VALUES (6, 'gemm_masked', 32, 264, 512, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}', 10.09, 0, 14.96, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.537965+00', '');
INSERT INTO public.results VALUES (7, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'abb9fff41034', '{"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}', 10.42, 0, 19.47, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.614436+00', '');
INSERT INTO public.results VALUES (8, 'rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}', 12.49, 0, 17.74, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.861265+00', '');
INSERT INTO public.results VALUES (9, 'rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}', 11.49, 0, 17.13, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.874325+00', '');
INSERT INTO public.results VALUES (10, 'add_rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}', 10.87, 0, 11.4, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.887978+00', '');
INSERT INTO public.results VALUES (11, 'add_rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}', 10.44, 0, 19.96, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.895431+00', '');
INSERT INTO public.results VALUES (12, 'quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 8, "warps": 4}', 12.3, 0, 12.3, 'fake compiler', 'fake driver', '2026-12-30 07:26:56.98864+00', '');
INSERT INTO public.results VALUES (13, 'quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 16, "warps": 4}', 10.37, 0, 19.45, 'fake compiler', 'fake driver', '2026-12-30 07:26:57.012822+00', '');
INSERT INTO public.results VALUES (14, 'silu_mul_quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 8, "warps": 4}', 14.72, 0, 14.72, 'fake compiler', 'fake driver', '2026-12-30 07:26:57.025881+00', '');
INSERT INTO public.results VALUES (15, 'gemm', 16, 2048, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}', 10.46, 0, 19.91, 'fake compiler', 'fake driver', '2026-12-30 07:26:57.205323+00', '');
INSERT INTO public.results VALUES (16, 'gemm', 16, 1024, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}', 10.11, 0, 17.73, 'fake compiler', 'fake driver', '2026-12-30 07:26:57.218106+00', '');
INSERT INTO public.results VALUES (17, 'gemm', 16, 4096, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}', 10.04, 0, 16.25, 'fake compiler', 'fake driver', '2026-12-30 07:26:57.227473+00', '');
INSERT INTO public.results VALUES (18, 'gemm', 16, 1024, 2048, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}', 11.2, 0, 19.26, 'fake compiler', 'fake driver', '2026-12-30 07:26:57.256715+00', '');
INSERT INTO public.results VALUES (19, 'gemm', 16, 1024, 2048, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}', 11.29, 0, 19.26, 'fake compiler', 'fake driver', '2026-12-30 07:26:57.303419+00', '');
INSERT INTO public.results VALUES (20, 'their.scan', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 256, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-30 07:27:03.08621+00', 'N=1024,x=torch.bfloat16');
INSERT INTO public.results VALUES (21, 'their.scan', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 1024, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-30 07:27:03.08621+00', 'N=4096,x=torch.bfloat16');
INSERT INTO public.results VALUES (22, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 9, NULL, 18, 'book f0a3c1b9833fb9e8', 'book f0a3c1b9833fb9e8', '2026-12-30 07:27:03.154309+00', '');
INSERT INTO public.results VALUES (23, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 1, NULL, 2, 'book 9b452ce8f12838bb', 'book 9b452ce8f12838bb', '2026-12-30 07:27:03.195099+00', '');
INSERT INTO public.results VALUES (24, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 8, NULL, 16, 'book 4e5591672d147bb5', 'book 4e5591672d147bb5', '2026-12-30 07:27:03.239071+00', '');
INSERT INTO public.results VALUES (25, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H200', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 7, NULL, 14, 'book d56960a9a98cbe25', 'book d56960a9a98cbe25', '2026-12-30 07:27:03.275182+00', '');
INSERT INTO public.results VALUES (26, 'their.noisy', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 256, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-30 07:27:03.354961+00', 'N=1024,x=torch.bfloat16');
INSERT INTO public.results VALUES (27, 'their.noisy', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 1024, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-30 07:27:03.354961+00', 'N=4096,x=torch.bfloat16');
INSERT INTO public.tasks VALUES ('d4e424e27564e957-0000', 'd4e424e27564e957', 'NVIDIA H100 80GB HBM3', 'd4e424e27564e957-0000-2ef1f274', NULL, 0, '{"transpose triton": "cb7fbaa79c46"}');
INSERT INTO public.workers VALUES ('GPU-fake-0', 'NVIDIA H100 80GB HBM3', 'host', false, NULL, '{"gemm full": "6658d7b26497", "gemm classic": "6658d7b26497", "gemm triton": "abb9fff41034", "gemm invariant": "e084e9cab98b1092", "gemm invariant_triton": "6fe9a9544ffabb0c", "gemm_contiguous full": "6658d7b26497", "gemm_contiguous classic": "6658d7b26497", "gemm_contiguous triton": "abb9fff41034", "gemm_contiguous invariant": "e084e9cab98b1092", "gemm_contiguous invariant_triton": "6fe9a9544ffabb0c", "gemm_masked full": "6658d7b26497", "gemm_masked classic": "6658d7b26497", "gemm_masked triton": "abb9fff41034", "gemm_masked invariant": "e084e9cab98b1092", "gemm_masked invariant_triton": "6fe9a9544ffabb0c", "experts full": "405db139d7b6", "experts triton": "8c3b0fa98511", "experts invariant": "ff2e702aaea7c658", "experts invariant_triton": "58961f655c62e1d4", "layernorm triton": "9bfe08c86299", "layernorm invariant": "e0c207eee1e04dbd", "layernorm_quantize triton": "9bfe08c86299", "layernorm_quantize invariant": "e0c207eee1e04dbd", "add_layernorm triton": "9bfe08c86299", "add_layernorm invariant": "e0c207eee1e04dbd", "add_layernorm_quantize triton": "9bfe08c86299", "add_layernorm_quantize invariant": "e0c207eee1e04dbd", "rmsnorm triton": "9bfe08c86299", "rmsnorm invariant": "e0c207eee1e04dbd", "rmsnorm_quantize triton": "9bfe08c86299", "rmsnorm_quantize invariant": "e0c207eee1e04dbd", "add_rmsnorm triton": "9bfe08c86299", "add_rmsnorm invariant": "e0c207eee1e04dbd", "add_rmsnorm_quantize triton": "9bfe08c86299", "add_rmsnorm_quantize invariant": "e0c207eee1e04dbd", "quantize triton": "771cb9e040b5", "silu_mul_quantize triton": "771cb9e040b5", "matmul_fp16 triton": "0ff3925414ab", "transpose triton": "cb7fbaa79c46", "softmax triton": "61661d139426", "gemm_rowwise full": "d2a824bfccbe", "gemm_rowwise triton": "d92b78bcd78c", "gemm_rowwise invariant": "5efc01b0a639ce36", "gemm_rowwise invariant_triton": "c9dd042c04121591", "quantize_rowwise triton": "f7edffdc7909", "silu_mul_quantize_rowwise triton": "f7edffdc7909"}', NULL);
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
ALTER TABLE ONLY public.added_results
    ADD CONSTRAINT pk_added_results PRIMARY KEY (result_id, addition_id);
ALTER TABLE ONLY public.additions
    ADD CONSTRAINT pk_additions PRIMARY KEY (id);
ALTER TABLE ONLY public.books
    ADD CONSTRAINT pk_books PRIMARY KEY (id);
ALTER TABLE ONLY public.deployments
    ADD CONSTRAINT pk_deployments PRIMARY KEY (id);
ALTER TABLE ONLY public.gpus
    ADD CONSTRAINT pk_gpus PRIMARY KEY (name);
ALTER TABLE ONLY public.job_plans
    ADD CONSTRAINT pk_job_plans PRIMARY KEY (job_id);
ALTER TABLE ONLY public.job_problems
    ADD CONSTRAINT pk_job_problems PRIMARY KEY (job_id, "position");
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);
ALTER TABLE ONLY public.misses
    ADD CONSTRAINT pk_misses PRIMARY KEY (op, m, n, k, groups, dtype, gpu, num_sms, space, timing, variant);
ALTER TABLE ONLY public.name_moves
    ADD CONSTRAINT pk_name_moves PRIMARY KEY (name, step);
ALTER TABLE ONLY public.ops
    ADD CONSTRAINT pk_ops PRIMARY KEY (name);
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
CREATE INDEX ix_added_results_addition_id ON public.added_results USING btree (addition_id);
CREATE INDEX ix_additions_created_at ON public.additions USING btree (created_at);
CREATE INDEX ix_additions_withdrawn_at ON public.additions USING btree (withdrawn_at);
CREATE INDEX ix_job_problems_job_id_status ON public.job_problems USING btree (job_id, status);
CREATE INDEX ix_job_problems_task_id ON public.job_problems USING btree (task_id);
CREATE INDEX ix_jobs_created_at ON public.jobs USING btree (created_at);
CREATE INDEX ix_jobs_ending ON public.jobs USING btree (ending);
CREATE INDEX ix_misses_count ON public.misses USING btree (count);
CREATE INDEX ix_results_n_k_m ON public.results USING btree (n, k, m);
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
ALTER TABLE ONLY public.added_results
    ADD CONSTRAINT fk_added_results_addition_id FOREIGN KEY (addition_id) REFERENCES public.additions(id);
ALTER TABLE ONLY public.added_results
    ADD CONSTRAINT fk_added_results_result_id FOREIGN KEY (result_id) REFERENCES public.results(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deployments
    ADD CONSTRAINT fk_deployments_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);
ALTER TABLE ONLY public.job_plans
    ADD CONSTRAINT fk_job_plans_job_id FOREIGN KEY (job_id) REFERENCES public.jobs(id);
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
