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
INSERT INTO dbos.application_versions VALUES ('d6abc798-4069-4302-b186-4384db4fdba1', '1', 1798692432640, 1798692432640, 'tilebook');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0000-e6f56c91', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692433850, 1798692434386, 'portable_json', 'tilebook', 1798692434390);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0001-e2d5c728', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692434477, 1798692434555, 'portable_json', 'tilebook', 1798692434556);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0002-21b42a46', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692434606, 1798692434719, 'portable_json', 'tilebook', 1798692434723);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0003-7040e688', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692434866, 1798692434944, 'portable_json', 'tilebook', 1798692434945);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0004-01e946f0', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692434993, 1798692435065, 'portable_json', 'tilebook', 1798692435067);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0005-a21f1c6d', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692435129, 1798692435200, 'portable_json', 'tilebook', 1798692435201);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0006-1195e982', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692435258, 1798692435359, 'portable_json', 'tilebook', 1798692435361);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0007-d6028b92', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692435496, 1798692435629, 'portable_json', 'tilebook', 1798692435631);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0008-34f74974', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692435747, 1798692435832, 'portable_json', 'tilebook', 1798692435833);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0009-8644ac8e', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692435881, 1798692435963, 'portable_json', 'tilebook', 1798692435965);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0010-0b38272b', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436004, 1798692436095, 'portable_json', 'tilebook', 1798692436096);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0011-81f45ce5', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436127, 1798692436200, 'portable_json', 'tilebook', 1798692436201);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0012-8c86d51e', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436253, 1798692436337, 'portable_json', 'tilebook', 1798692436338);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0013-f395fc12', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436385, 1798692436485, 'portable_json', 'tilebook', 1798692436487);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0014-012c852b', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436523, 1798692436600, 'portable_json', 'tilebook', 1798692436602);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0015-842e83ca', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436651, 1798692436747, 'portable_json', 'tilebook', 1798692436750);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0016-c2f1cf80', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436789, 1798692436875, 'portable_json', 'tilebook', 1798692436877);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0017-e1e36354', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692436911, 1798692436987, 'portable_json', 'tilebook', 1798692436989);
INSERT INTO dbos.operation_outputs VALUES ('66f90d8b31bca7ed-0018-f76379da', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692437041, 1798692437144, 'portable_json', 'tilebook', 1798692437146);
INSERT INTO dbos.operation_outputs VALUES ('6d77147989838f8c-0000-61fa8c35', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692437284, 1798692437418, 'portable_json', 'tilebook', 1798692437419);
INSERT INTO dbos.operation_outputs VALUES ('6d77147989838f8c-0001-f9ceeb16', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692437520, 1798692437588, 'portable_json', 'tilebook', 1798692437589);
INSERT INTO dbos.operation_outputs VALUES ('6d77147989838f8c-0002-c94086c7', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692437648, 1798692437741, 'portable_json', 'tilebook', 1798692437742);
INSERT INTO dbos.operation_outputs VALUES ('6d77147989838f8c-0003-f6142487', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692437776, 1798692437899, 'portable_json', 'tilebook', 1798692437900);
INSERT INTO dbos.operation_outputs VALUES ('6d77147989838f8c-0004-bc3db354', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692438005, 1798692438069, 'portable_json', 'tilebook', 1798692438070);
INSERT INTO dbos.operation_outputs VALUES ('6d77147989838f8c-0005-283d4cce', 1, '_Worker.run.<locals>.run_to_its_end', 'null', NULL, NULL, 1798692438123, 1798692438245, 'portable_json', 'tilebook', 1798692438246);
INSERT INTO dbos.queues VALUES ('1da311cb-055d-49d2-b4f1-eb583b9f040b', 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, 1, NULL, NULL, true, false, 0.1, 1798692432729, 1798692432725, 'tilebook', NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0000-e6f56c91', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0000","66f90d8b31bca7ed-0000-e6f56c91"]}', 1798692430784);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0001-e2d5c728', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0001","66f90d8b31bca7ed-0001-e2d5c728"]}', 1798692430794);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0002-21b42a46', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0002","66f90d8b31bca7ed-0002-21b42a46"]}', 1798692430797);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0003-7040e688', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0003","66f90d8b31bca7ed-0003-7040e688"]}', 1798692430800);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0004-01e946f0', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0004","66f90d8b31bca7ed-0004-01e946f0"]}', 1798692430803);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0005-a21f1c6d', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0005","66f90d8b31bca7ed-0005-a21f1c6d"]}', 1798692430806);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0006-1195e982', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0006","66f90d8b31bca7ed-0006-1195e982"]}', 1798692430809);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0007-d6028b92', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0007","66f90d8b31bca7ed-0007-d6028b92"]}', 1798692430811);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0008-34f74974', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0008","66f90d8b31bca7ed-0008-34f74974"]}', 1798692430814);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0009-8644ac8e', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0009","66f90d8b31bca7ed-0009-8644ac8e"]}', 1798692430817);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0010-0b38272b', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0010","66f90d8b31bca7ed-0010-0b38272b"]}', 1798692430819);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0011-81f45ce5', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0011","66f90d8b31bca7ed-0011-81f45ce5"]}', 1798692430822);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0012-8c86d51e', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0012","66f90d8b31bca7ed-0012-8c86d51e"]}', 1798692430824);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0013-f395fc12', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0013","66f90d8b31bca7ed-0013-f395fc12"]}', 1798692430826);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0014-012c852b', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0014","66f90d8b31bca7ed-0014-012c852b"]}', 1798692430829);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0015-842e83ca', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0015","66f90d8b31bca7ed-0015-842e83ca"]}', 1798692430835);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0016-c2f1cf80', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0016","66f90d8b31bca7ed-0016-c2f1cf80"]}', 1798692430838);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0017-e1e36354', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0017","66f90d8b31bca7ed-0017-e1e36354"]}', 1798692430840);
INSERT INTO dbos.workflow_input VALUES ('66f90d8b31bca7ed-0018-f76379da', '{"namedArgs":{},"positionalArgs":["66f90d8b31bca7ed-0018","66f90d8b31bca7ed-0018-f76379da"]}', 1798692430843);
INSERT INTO dbos.workflow_input VALUES ('6d77147989838f8c-0000-61fa8c35', '{"namedArgs":{},"positionalArgs":["6d77147989838f8c-0000","6d77147989838f8c-0000-61fa8c35"]}', 1798692437223);
INSERT INTO dbos.workflow_input VALUES ('6d77147989838f8c-0001-f9ceeb16', '{"namedArgs":{},"positionalArgs":["6d77147989838f8c-0001","6d77147989838f8c-0001-f9ceeb16"]}', 1798692437227);
INSERT INTO dbos.workflow_input VALUES ('6d77147989838f8c-0002-c94086c7', '{"namedArgs":{},"positionalArgs":["6d77147989838f8c-0002","6d77147989838f8c-0002-c94086c7"]}', 1798692437231);
INSERT INTO dbos.workflow_input VALUES ('6d77147989838f8c-0003-f6142487', '{"namedArgs":{},"positionalArgs":["6d77147989838f8c-0003","6d77147989838f8c-0003-f6142487"]}', 1798692437236);
INSERT INTO dbos.workflow_input VALUES ('6d77147989838f8c-0004-bc3db354', '{"namedArgs":{},"positionalArgs":["6d77147989838f8c-0004","6d77147989838f8c-0004-bc3db354"]}', 1798692437240);
INSERT INTO dbos.workflow_input VALUES ('6d77147989838f8c-0005-283d4cce', '{"namedArgs":{},"positionalArgs":["6d77147989838f8c-0005","6d77147989838f8c-0005-283d4cce"]}', 1798692437243);
INSERT INTO dbos.workflow_input VALUES ('0e1ee0af35d59589-0000-c41bc4b0', '{"namedArgs":{},"positionalArgs":["0e1ee0af35d59589-0000","0e1ee0af35d59589-0000-c41bc4b0"]}', 1798692440424);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0000-e6f56c91', 'null', NULL, 1798692434401);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0001-e2d5c728', 'null', NULL, 1798692434560);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0002-21b42a46', 'null', NULL, 1798692434729);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0003-7040e688', 'null', NULL, 1798692434948);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0004-01e946f0', 'null', NULL, 1798692435069);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0005-a21f1c6d', 'null', NULL, 1798692435204);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0006-1195e982', 'null', NULL, 1798692435365);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0007-d6028b92', 'null', NULL, 1798692435633);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0008-34f74974', 'null', NULL, 1798692435835);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0009-8644ac8e', 'null', NULL, 1798692435967);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0010-0b38272b', 'null', NULL, 1798692436101);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0011-81f45ce5', 'null', NULL, 1798692436203);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0012-8c86d51e', 'null', NULL, 1798692436340);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0013-f395fc12', 'null', NULL, 1798692436491);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0014-012c852b', 'null', NULL, 1798692436605);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0015-842e83ca', 'null', NULL, 1798692436753);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0016-c2f1cf80', 'null', NULL, 1798692436880);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0017-e1e36354', 'null', NULL, 1798692436994);
INSERT INTO dbos.workflow_output VALUES ('66f90d8b31bca7ed-0018-f76379da', 'null', NULL, 1798692437148);
INSERT INTO dbos.workflow_output VALUES ('6d77147989838f8c-0000-61fa8c35', 'null', NULL, 1798692437421);
INSERT INTO dbos.workflow_output VALUES ('6d77147989838f8c-0001-f9ceeb16', 'null', NULL, 1798692437593);
INSERT INTO dbos.workflow_output VALUES ('6d77147989838f8c-0002-c94086c7', 'null', NULL, 1798692437745);
INSERT INTO dbos.workflow_output VALUES ('6d77147989838f8c-0003-f6142487', 'null', NULL, 1798692437903);
INSERT INTO dbos.workflow_output VALUES ('6d77147989838f8c-0004-bc3db354', 'null', NULL, 1798692438074);
INSERT INTO dbos.workflow_output VALUES ('6d77147989838f8c-0005-283d4cce', 'null', NULL, 1798692438247);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0000-e6f56c91', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430781, 1798692434401, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692433826, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692434401, 'null', NULL, NULL, false, 'tilebook', '2c2e5b69-f5ca-4ddb-8344-a25aeb8b9f5b', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0001-e2d5c728', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430793, 1798692434560, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692434454, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692434560, 'null', NULL, NULL, false, 'tilebook', '26d39a42-78a7-44ca-9f75-29ac529236c8', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0002-21b42a46', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430796, 1798692434729, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692434591, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692434729, 'null', NULL, NULL, false, 'tilebook', 'fa66fb29-5fcc-42fd-b626-09dc735becf0', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0003-7040e688', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430800, 1798692434948, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692434840, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692434948, 'null', NULL, NULL, false, 'tilebook', 'e8d7f99c-b440-439e-951b-7947b65ca086', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0004-01e946f0', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430803, 1798692435069, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692434978, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692435069, 'null', NULL, NULL, false, 'tilebook', 'fb6d3f1c-8d03-44a0-9967-95be542402c7', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0005-a21f1c6d', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430805, 1798692435204, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692435108, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692435204, 'null', NULL, NULL, false, 'tilebook', '7b650afa-f267-4ff2-bba6-652551c45560', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0006-1195e982', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430808, 1798692435365, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692435234, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692435365, 'null', NULL, NULL, false, 'tilebook', '70b237d5-4fdd-4968-a423-9d332e237492', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0007-d6028b92', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430811, 1798692435633, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692435477, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692435633, 'null', NULL, NULL, false, 'tilebook', '644ebd56-002e-44d0-a2cd-b5b55236c1f3', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0008-34f74974', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430813, 1798692435835, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692435721, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692435835, 'null', NULL, NULL, false, 'tilebook', 'd8485287-54e6-4e13-893c-23770e081d0e', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0009-8644ac8e', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430816, 1798692435967, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692435863, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692435967, 'null', NULL, NULL, false, 'tilebook', 'e88e2ba0-4421-4567-9d87-310eccddab7d', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0010-0b38272b', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430818, 1798692436101, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692435988, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436101, 'null', NULL, NULL, false, 'tilebook', '7ea3f427-7d56-445a-b803-c4f2f8714c23', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0011-81f45ce5', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430821, 1798692436203, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692436113, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436203, 'null', NULL, NULL, false, 'tilebook', '117be0f1-f4fd-494c-ab28-bea14d964c55', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0012-8c86d51e', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430824, 1798692436340, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692436238, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436340, 'null', NULL, NULL, false, 'tilebook', 'd3519731-fdfe-4f69-b026-00592f4482b8', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0013-f395fc12', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430826, 1798692436491, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692436364, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436491, 'null', NULL, NULL, false, 'tilebook', 'efb1d6d6-7332-486b-9f72-5bd7853a1aa9', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0014-012c852b', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430828, 1798692436605, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692436504, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436605, 'null', NULL, NULL, false, 'tilebook', '83e37730-7ad0-4e6d-b67f-6649a5cc74ad', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0015-842e83ca', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430834, 1798692436753, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692436635, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436753, 'null', NULL, NULL, false, 'tilebook', '229b9068-e1d5-4dd4-b1cc-be4454e9a5dd', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0016-c2f1cf80', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430837, 1798692436880, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692436766, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436880, 'null', NULL, NULL, false, 'tilebook', '8a0b3f88-e09c-45ba-9819-531f69761746', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0017-e1e36354', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430839, 1798692436994, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692436896, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692436994, 'null', NULL, NULL, false, 'tilebook', 'd628fd46-d097-412f-b155-1c25946278e4', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('66f90d8b31bca7ed-0018-f76379da', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692430842, 1798692437148, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692437022, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692437148, 'null', NULL, NULL, false, 'tilebook', '9d88a2d9-bb6c-4c41-9615-2a7f7ed5420b', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('6d77147989838f8c-0000-61fa8c35', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692437221, 1798692437421, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692437265, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692437421, 'null', NULL, NULL, false, 'tilebook', '94d07baa-ec67-4f0e-a739-7fe90a04f02f', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('6d77147989838f8c-0001-f9ceeb16', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692437226, 1798692437593, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692437495, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692437593, 'null', NULL, NULL, false, 'tilebook', '9940745e-56f3-439e-b88f-d43945ec3b39', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('6d77147989838f8c-0002-c94086c7', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692437230, 1798692437745, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692437633, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692437745, 'null', NULL, NULL, false, 'tilebook', '436066f5-70ce-49ca-a5de-7ae935f1fbf7', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('6d77147989838f8c-0003-f6142487', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692437234, 1798692437903, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692437757, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692437903, 'null', NULL, NULL, false, 'tilebook', 'cec7af1f-c50c-4ff0-8fc3-2416c62d0a82', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('6d77147989838f8c-0004-bc3db354', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692437239, 1798692438074, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692437990, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692438074, 'null', NULL, NULL, false, 'tilebook', 'a8c565e3-eb8c-4f3d-baff-574844d4f894', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('6d77147989838f8c-0005-283d4cce', 'SUCCESS', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, 'GPU-fake-0', 1798692437242, 1798692438247, '1', NULL, NULL, NULL, 1, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, 1798692438108, NULL, 100, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798692438247, 'null', NULL, NULL, false, 'tilebook', '97cf9060-1e80-419d-bc88-95bb9987753d', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('0e1ee0af35d59589-0000-c41bc4b0', 'ENQUEUED', 'run_task', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798692440416, 1798692440416, NULL, NULL, NULL, NULL, 0, 'gpu:NVIDIA H100 80GB HBM3:d4791b252a96', NULL, NULL, NULL, NULL, NULL, 10, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'tilebook', '2d2f3454-4b02-4f12-8ca3-af4f480acfe5', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.added_results VALUES (1, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (2, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (3, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (4, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (5, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (6, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (7, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (8, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (9, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (10, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (11, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (12, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (13, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (14, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (15, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (16, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (17, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (18, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (19, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (20, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (21, '66f90d8b31bca7ed', false);
INSERT INTO public.added_results VALUES (22, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (23, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (24, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (25, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (26, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (27, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (28, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (29, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (30, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (31, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (32, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (33, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (34, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (35, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (36, '6d77147989838f8c', false);
INSERT INTO public.added_results VALUES (37, '1d6de59bbd11a7a3', false);
INSERT INTO public.added_results VALUES (38, '1d6de59bbd11a7a3', false);
INSERT INTO public.added_results VALUES (39, 'f0a3c1b9833fb9e8', false);
INSERT INTO public.added_results VALUES (40, '9b452ce8f12838bb', false);
INSERT INTO public.added_results VALUES (41, '4e5591672d147bb5', false);
INSERT INTO public.added_results VALUES (42, 'd56960a9a98cbe25', false);
INSERT INTO public.added_results VALUES (43, '2a0d775d8816d79c', false);
INSERT INTO public.added_results VALUES (44, '2a0d775d8816d79c', false);
INSERT INTO public.added_results VALUES (43, '869a5e2e54a9b922', false);
INSERT INTO public.added_results VALUES (44, '869a5e2e54a9b922', false);
INSERT INTO public.added_results VALUES (45, '02cb1ad8a0dc0a76', false);
INSERT INTO public.additions VALUES ('66f90d8b31bca7ed', 'job', '2026-12-31 04:47:14.34583+00', NULL);
INSERT INTO public.additions VALUES ('6d77147989838f8c', 'job', '2026-12-31 04:47:17.345203+00', NULL);
INSERT INTO public.additions VALUES ('1d6de59bbd11a7a3', 'upload', '2026-12-31 04:47:19.521381+00', NULL);
INSERT INTO public.additions VALUES ('f0a3c1b9833fb9e8', 'import', '2026-12-31 04:47:19.570792+00', NULL);
INSERT INTO public.additions VALUES ('4e5591672d147bb5', 'import', '2026-12-31 04:47:19.665966+00', NULL);
INSERT INTO public.additions VALUES ('d56960a9a98cbe25', 'import', '2026-12-31 04:47:19.71716+00', NULL);
INSERT INTO public.additions VALUES ('9b452ce8f12838bb', 'import', '2026-12-31 04:47:19.614918+00', '2026-12-31 04:47:19.753492+00');
INSERT INTO public.additions VALUES ('2a0d775d8816d79c', 'upload', '2026-12-31 04:47:19.828291+00', NULL);
INSERT INTO public.additions VALUES ('869a5e2e54a9b922', 'kernel', '2026-12-31 04:47:19.862093+00', '2026-12-31 04:47:19.865041+00');
INSERT INTO public.additions VALUES ('02cb1ad8a0dc0a76', 'import', '2026-12-31 04:47:19.919909+00', NULL);
INSERT INTO public.alembic_version VALUES ('0008');
INSERT INTO public.books VALUES ('f0a3c1b9833fb9e8', NULL, 'NVIDIA H100 80GB HBM3', 1, '2026-12-31 04:47:19.572693+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c392e302c31382e305d0a5d7d0a5d7d0a');
INSERT INTO public.books VALUES ('9b452ce8f12838bb', NULL, 'NVIDIA H100 80GB HBM3', 1, '2026-12-31 04:47:19.617174+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c312e302c322e305d0a5d7d0a5d7d0a');
INSERT INTO public.books VALUES ('d56960a9a98cbe25', NULL, 'NVIDIA H200', 1, '2026-12-31 04:47:19.719529+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e56494449412048323030222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c372e302c31342e305d0a5d7d0a5d7d0a');
INSERT INTO public.books VALUES ('02cb1ad8a0dc0a76', NULL, 'NVIDIA H100 80GB HBM3', 1, '2026-12-31 04:47:19.921568+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20312c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22386431666333373834386265223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2036342c2022696e7374656164223a20226375626c6173222c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a2031332c202273776170223a2066616c73652c2022756e726f6c6c223a20317d0a7d2c0a22736861706573223a205b0a7b226f70223a202267656d6d5f62663136222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b3235362c22343435326563343935386238222c22386431666333373834386265222c31302e302c32302e305d0a5d7d0a5d7d0a');
INSERT INTO public.books VALUES ('9d19a7e049a3dcd1', 'published', 'NVIDIA H100 80GB HBM3', 39, '2026-12-31 04:47:19.966226+00', '\x7b2274696c65626f6f6b5f626f6f6b223a20322c0a22677075223a207b226e616d65223a20224e5649444941204831303020383047422048424d33222c202261726368223a2039302c20226e756d5f736d73223a203133322c2022736d656d5f6279746573223a203233323434387d2c0a22636f6e66696773223a207b0a22313164353936366533353666223a207b22626c6f636b223a203235362c20226c6f6f70223a2066616c73652c2022726f7773223a20342c20227761727073223a20347d2c0a22323430623465336535373564223a207b22626c6f636b73223a20322c20227761727073223a20317d2c0a22323634643539663033383533223a207b226275666665725f6b62223a2033322c20226d696e5f74696c6573223a20342c20227265736964656e74223a20327d2c0a22333366336130666331346437223a207b226275666665725f6b62223a2036342c20226d696e5f74696c6573223a20382c20227265736964656e74223a20317d2c0a22333533636538373266613363223a207b2261686561645f6b62223a203736382c2022626c6f636b5f6d223a203132382c2022646f776e5f6465707468223a20342c2022646f776e5f73706c6974223a20312c20227370616e223a20322c202273706c69745f6b223a20312c202275705f6465707468223a20347d2c0a22333734336537336236353266223a207b22626c6f636b5f6d223a2031362c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203130363933362c202273706c69745f6b223a20342c2022737461676573223a2031302c202273776170223a20747275652c2022756e726f6c6c223a20317d2c0a22343730343666623066383261223a207b22626c6f636b223a203235362c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20312c20227761727073223a20317d2c0a22356161623565326266653939223a207b22424c4f434b223a20313032342c20226d61786e726567223a206e756c6c2c20226d6f6465223a202274776f20776f726473222c20227363616c65223a20302e357d2c0a22356234343061303330633239223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203130373139322c202273706c69745f6b223a20312c2022737461676573223a2031302c202273776170223a2066616c73652c2022756e726f6c6c223a20347d2c0a22356431383937356132646330223a207b22626c6f636b5f6d223a2031362c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a203136363136382c202273706c69745f6b223a20312c2022737461676573223a2031362c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22363532366233363533376165223a207b22626c6f636b5f6d223a20382c2022626c6f636b5f6e223a203132382c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a203232383230302c202273706c69745f6b223a20312c2022737461676573223a2031332c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22363662666336646563343135223a207b226c6f616473223a20312c20227761727073223a20317d2c0a22363730643034656335643234223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d2c0a22363962653936613033616536223a207b22626c6f636b5f6d223a20382c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a203134393738342c202273706c69745f6b223a20312c2022737461676573223a2031362c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22366561646133643436633836223a207b22626c6f636b73223a20382c20227761727073223a20347d2c0a22373233623665333862336563223a207b22626c6f636b5f6d223a2031362c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203131343234382c202273706c69745f6b223a20312c2022737461676573223a2031312c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22373362353037613239353438223a207b22626c6f636b5f6d223a20382c2022626c6f636b5f6e223a2036342c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203131333838302c202273706c69745f6b223a20342c2022737461676573223a2031322c202273776170223a20747275652c2022756e726f6c6c223a20347d2c0a22373635353833366236626139223a207b22626c6f636b223a203235362c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20342c20227761727073223a20347d2c0a22373834343863366462616539223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a2038363136382c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20317d2c0a22383039373632346561343538223a207b226c6f616473223a20312c20227761727073223a20347d2c0a22386265623961633164343063223a207b22626c6f636b223a203531322c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20312c20227761727073223a20327d2c0a22386431666333373834386265223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2036342c2022696e7374656164223a20226375626c6173222c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c202273706c69745f6b223a20312c2022737461676573223a2031332c202273776170223a2066616c73652c2022756e726f6c6c223a20317d2c0a22386531323262393434653762223a207b22424c4f434b223a203235362c20226d61786e726567223a206e756c6c2c20226d6f6465223a202274776f20776f726473222c20227363616c65223a20302e357d2c0a22386634343765646265303663223a207b2261686561645f6b62223a203736382c2022626c6f636b5f6d223a2031362c2022646f776e5f6465707468223a20312c2022646f776e5f73706c6974223a20312c20227370616e223a20342c202273706c69745f6b223a20312c202275705f6465707468223a20387d2c0a22393065303431353939623631223a207b2261686561645f6b62223a203736382c2022626c6f636b5f6d223a2031362c2022646f776e5f6465707468223a20312c2022646f776e5f73706c6974223a20312c20227370616e223a20322c202273706c69745f6b223a20312c202275705f6465707468223a20347d2c0a22613165333663313735336430223a207b2261686561645f6b62223a203736382c2022626c6f636b5f6d223a203132382c2022646f776e5f6465707468223a20322c2022646f776e5f73706c6974223a20312c20227370616e223a20312c202273706c69745f6b223a20312c202275705f6465707468223a20347d2c0a22613861313934656161313932223a207b2261686561645f6b62223a203736382c2022626c6f636b5f6d223a2031362c2022646f776e5f6465707468223a20342c2022646f776e5f73706c6974223a20312c20227370616e223a20312c202273706c69745f6b223a20312c202275705f6465707468223a20347d2c0a22636138353665363535346666223a207b22626c6f636b5f6d223a203132382c2022626c6f636b5f6e223a203235362c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20312c2022736d656d5f6279746573223a203233313531322c202273706c69745f6b223a20312c2022737461676573223a20342c202273776170223a2066616c73652c2022756e726f6c6c223a20347d2c0a22636234353835303337313861223a207b22626c6f636b223a20313032342c20226561726c79223a20747275652c20226576696374223a2066616c73652c20226c6f6f70223a2066616c73652c2022726f7773223a20312c20227761727073223a20347d2c0a22643638336361356662643764223a207b22626c6f636b5f6d223a203132382c2022626c6f636b5f6e223a2031362c20226d756c746963617374223a20312c2022736d656d5f6279746573223a203131353037322c2022737461676573223a20362c202273776170223a2066616c73652c20227761727073223a20347d2c0a22643837326131636362373265223a207b22626c6f636b73223a2031362c20227761727073223a20347d2c0a22653334626336313664333130223a207b22626c6f636b5f6d223a2036342c2022626c6f636b5f6e223a2033322c20226d756c746963617374223a20312c20226d756c7469636173745f6f706572616e64223a20226e6f6e65222c20227265736964656e74223a20322c2022736d656d5f6279746573223a203130343630302c202273706c69745f6b223a20312c2022737461676573223a20382c202273776170223a2066616c73652c2022756e726f6c6c223a20347d2c0a22663462376363323734623532223a207b2261686561645f6b62223a203736382c2022626c6f636b5f6d223a2031362c2022646f776e5f6465707468223a20322c2022646f776e5f73706c6974223a20312c20227370616e223a20312c202273706c69745f6b223a20312c202275705f6465707468223a20327d2c0a22666261353339363737313037223a207b226f776e5f6c61756e6368223a2066616c73657d0a7d2c0a22736861706573223a205b0a7b226f70223a20226164645f726d736e6f726d222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22386265623961633164343063222c31302e34342c31392e39365d0a5d7d2c0a7b226f70223a20226164645f726d736e6f726d5f7175616e74697a65222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22373635353833366236626139222c31302e38372c31312e345d0a5d7d2c0a7b226f70223a20226465636f64655f617474656e74696f6e222c20226e223a20362c20226b223a2036342c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a2022636f6e746578743d313032342c6b765f68656164733d322c717565726965733d31222c2022656e7472696573223a205b0a5b382c22363965613933663836633832222c22333366336130666331346437222c31302e39322c31332e33355d0a5d7d2c0a7b226f70223a20226465636f64655f617474656e74696f6e222c20226e223a20382c20226b223a203132382c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a2022636f6e746578743d313032342c6b765f68656164733d342c717565726965733d31222c2022656e7472696573223a205b0a5b31362c22363965613933663836633832222c22323634643539663033383533222c31362e31372c31362e33325d0a5d7d2c0a7b226f70223a202265787065727473222c20226e223a203132382c20226b223a203235362c202267726f757073223a20342c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a2022746f705f6b3d322c746f74616c3d34222c2022656e7472696573223a205b0a5b382c22343035646231333964376236222c22663462376363323734623532222c31302e30312c31322e34375d0a5d7d2c0a7b226f70223a2022657870657274735f62663136222c20226e223a203132382c20226b223a203235362c202267726f757073223a20342c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202267617465643d312c746f705f6b3d322c746f74616c3d34222c2022656e7472696573223a205b0a5b382c22636363353265623735613231222c22393065303431353939623631222c31302e36352c31392e32325d0a5d7d2c0a7b226f70223a2022657870657274735f626c6f636b222c20226e223a203132382c20226b223a203235362c202267726f757073223a20342c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202267617465643d312c746f705f6b3d322c746f74616c3d34222c2022656e7472696573223a205b0a5b382c22353364616261656332396636222c22613165333663313735336430222c31302e32372c31302e32375d0a5d7d2c0a7b226f70223a2022657870657274735f696e7434222c20226e223a203132382c20226b223a203235362c202267726f757073223a20342c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202267617465643d312c67726f75703d33322c746f705f6b3d322c746f74616c3d34222c2022656e7472696573223a205b0a5b382c22653031323463373033633635222c22386634343765646265303663222c31302e32332c31382e305d0a5d7d2c0a7b226f70223a2022657870657274735f6d78667034222c20226e223a203132382c20226b223a203235362c202267726f757073223a20342c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202267617465643d312c746f705f6b3d322c746f74616c3d34222c2022656e7472696573223a205b0a5b382c22613062636132346337313365222c22613861313934656161313932222c31312e37392c31332e315d0a5d7d2c0a7b226f70223a2022657870657274735f726f7777697365222c20226e223a203132382c20226b223a203235362c202267726f757073223a20342c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202267617465643d312c746f705f6b3d322c746f74616c3d34222c2022656e7472696573223a205b0a5b382c22323730373564373132633961222c22333533636538373266613363222c31302e38372c31392e35325d0a5d7d2c0a7b226f70223a202266757365645f726d736e6f726d222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a20226164643d302c6b6565703d302c6f66667365743d312c7175616e74697a653d30222c2022656e7472696573223a205b0a5b382c22316539643833633234626330222c22343730343666623066383261222c31322e372c31342e325d0a5d7d2c0a7b226f70223a202267617465222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202261637469766174696f6e3d322c6b6565703d302c6e6f726d3d302c7175616e74697a653d30222c2022656e7472696573223a205b0a5b382c22333233373566626165383364222c22323430623465336535373564222c31332e36342c31372e31315d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203131322c20227370616365223a202266756c6c222c202274696d696e67223a2022706c61696e222c2022656e7472696573223a205b0a5b3132382c22363635386437623236343937222c22653334626336313664333130222c31302e38332c31382e38365d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22373834343863366462616539222c31302e34382c31302e34385d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22616262396666663431303334222c22643638336361356662643764222c31302e34322c31392e34375d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a203430302c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363730643034656335643234222c382e302c31362e305d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20313032342c20226b223a20313032342c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22373362353037613239353438222c31302e31312c31372e37335d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20313032342c20226b223a20323034382c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22373233623665333862336563222c31312e32392c31392e32365d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20323034382c20226b223a20313032342c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22363532366233363533376165222c31302e34362c31392e39315d0a5d7d2c0a7b226f70223a202267656d6d222c20226e223a20343039362c20226b223a20313032342c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22363635386437623236343937222c22356431383937356132646330222c31302e30342c31362e32355d0a5d7d2c0a7b226f70223a202267656d6d5f62663136222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22343435326563343935386238222c22333734336537336236353266222c31312e392c31382e35345d2c0a5b3235362c22343435326563343935386238222c22386431666333373834386265222c31302e302c32302e305d0a5d7d2c0a7b226f70223a202267656d6d5f6d61736b6564222c20226e223a203236342c20226b223a203531322c202267726f757073223a20342c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b33322c22363635386437623236343937222c22356234343061303330633239222c31302e30392c31342e39365d0a5d7d2c0a7b226f70223a202267656d6d5f726f7777697365222c20226e223a203236342c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a2022696e76617269616e74222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c2235656663303162306136333963653336222c22363962653936613033616536222c31302e36312c31342e345d0a5d7d2c0a7b226f70223a202267656d6d5f737769676c75222c20226e223a203531322c20226b223a203531322c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b3132382c22366432613266306538656637222c22636138353665363535346666222c31312e392c31312e395d0a5d7d2c0a7b226f70223a202267656d6d5f737769676c75222c20226e223a20343039362c20226b223a20313032342c202267726f757073223a20312c20226474797065223a2022667038222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22366432613266306538656637222c22636138353665363535346666222c31302e35372c31302e35375d0a5d7d2c0a7b226f70223a20227175616e74697a65222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22643837326131636362373265222c31332e33332c31382e38345d0a5d7d2c0a7b226f70223a20227175616e74697a65222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22366561646133643436633836222c31322e332c31322e335d0a5d7d2c0a7b226f70223a20227175616e74697a65222c20226e223a20323034382c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22643837326131636362373265222c31302e33372c31392e34355d0a5d7d2c0a7b226f70223a2022726d736e6f726d222c20226e223a203338342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22386265623961633164343063222c31322e34362c31342e35385d0a5d7d2c0a7b226f70223a2022726d736e6f726d222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22636234353835303337313861222c31322e34392c31372e37345d0a5d7d2c0a7b226f70223a2022726d736e6f726d5f7175616e74697a65222c20226e223a20313032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22396266653038633836323939222c22386265623961633164343063222c31312e34392c31372e31335d0a5d7d2c0a7b226f70223a2022726f7065222c20226e223a2036342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202262795f746f6b656e3d302c667033325f7461626c653d302c6670385f63616368653d302c6670385f71756572793d302c6b765f68656164733d322c6e656f783d312c6e6f726d3d302c715f68656164733d362c726f746172793d3634222c2022656e7472696573223a205b0a5b382c22316635613231656466613763222c22363662666336646563343135222c31302e37392c31362e34355d0a5d7d2c0a7b226f70223a2022726f7065222c20226e223a203132382c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202262795f746f6b656e3d302c667033325f7461626c653d302c6670385f63616368653d302c6670385f71756572793d302c6b765f68656164733d342c6e656f783d312c6e6f726d3d302c715f68656164733d382c726f746172793d313238222c2022656e7472696573223a205b0a5b31362c22316635613231656466613763222c22383039373632346561343538222c31312e35372c31312e35375d0a5d7d2c0a7b226f70223a2022726f757465222c20226e223a2032342c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a202266756c6c222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a202267726f7570733d312c7369676d6f69643d302c746f705f67726f7570733d312c746f705f6b3d32222c2022656e7472696573223a205b0a5b382c22383739333135333437353862222c22666261353339363737313037222c31302e33332c31302e33335d0a5d7d2c0a7b226f70223a202273696c755f6d756c5f7175616e74697a65222c20226e223a20323034382c20226b223a20302c202267726f757073223a20312c20226474797065223a202262663136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b31362c22373731636239653034306235222c22366561646133643436633836222c31342e37322c31342e37325d0a5d7d2c0a7b226f70223a2022736f66746d6178222c20226e223a203139322c20226b223a20302c202267726f757073223a20312c20226474797065223a202266703136222c20226e756d5f736d73223a203133322c20227370616365223a2022747269746f6e222c202274696d696e67223a2022636861696e6564222c2022656e7472696573223a205b0a5b36342c22363136363164313339343236222c22313164353936366533353666222c31332e312c31342e39315d0a5d7d2c0a7b226f70223a202274686569722e7363616e222c20226e223a20312c20226b223a20302c202267726f757073223a20312c20226474797065223a2022616e79222c20226e756d5f736d73223a203133322c20227370616365223a20226175746f74756e65222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a20224e3d313032342c783d746f7263682e62666c6f61743136222c2022656e7472696573223a205b0a5b312c2230663361396335316432376265363438222c22386531323262393434653762222c31322e352c6e756c6c5d0a5d7d2c0a7b226f70223a202274686569722e7363616e222c20226e223a20312c20226b223a20302c202267726f757073223a20312c20226474797065223a2022616e79222c20226e756d5f736d73223a203133322c20227370616365223a20226175746f74756e65222c202274696d696e67223a2022636861696e6564222c202276617269616e74223a20224e3d343039362c783d746f7263682e62666c6f61743136222c2022656e7472696573223a205b0a5b312c2230663361396335316432376265363438222c22356161623565326266653939222c31322e352c6e756c6c5d0a5d7d0a5d7d0a');
INSERT INTO public.deployments VALUES ('65e652ae03d2bbd9', 'a model', 'vllm', 'NVIDIA H100 80GB HBM3', '[{"op": "gemm", "k": 640, "name": "layers.*.o_proj", "n": 392, "calls": 1}, {"name": "lm_head", "reason": "it is bf16", "calls": 1}]', NULL, NULL, '2026-12-31 04:47:20.325451+00', '2026-12-31 04:47:20.325451+00');
INSERT INTO public.gpus VALUES ('NVIDIA H200', 90, 132, 232448);
INSERT INTO public.gpus VALUES ('NVIDIA H100 80GB HBM3', 90, 132, 232448);
INSERT INTO public.job_plans VALUES ('6d77147989838f8c', '[{"name": "qkv_proj", "op": "gemm", "n": 2048, "k": 1024, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "o_proj", "op": "gemm", "n": 1024, "k": 1024, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "mlp.gate_up_proj", "op": "gemm", "n": 4096, "k": 1024, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "mlp.down_proj", "op": "gemm", "n": 1024, "k": 2048, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "attention", "op": "decode_attention", "n": 8, "k": 128, "groups": 1, "variant": "context=1024,kv_heads=4,queries=1", "format": "bf16", "calls": 2, "rows": {"16": 16}}, {"name": "input_layernorm", "op": "rmsnorm", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "bf16", "calls": 0, "rows": {"16": 16}}, {"name": "input_layernorm", "op": "rmsnorm_quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 1, "rows": {"16": 16}}, {"name": "input_layernorm", "op": "add_rmsnorm_quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 1, "rows": {"16": 16}}, {"name": "post_attention_layernorm", "op": "add_rmsnorm_quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "final_norm", "op": "add_rmsnorm", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "bf16", "calls": 1, "rows": {"16": 16}}, {"name": "rotary_emb", "op": "rope", "n": 128, "k": 0, "groups": 1, "variant": "by_token=0,fp32_table=0,fp8_cache=0,fp8_query=0,kv_heads=4,neox=1,norm=0,q_heads=8,rotary=128", "format": "bf16", "calls": 2, "rows": {"16": 16}}, {"name": "mlp.act_fn", "op": "silu_mul_quantize", "n": 2048, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "mlp.gate_up_proj", "op": "gemm_swiglu", "n": 4096, "k": 1024, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}, {"name": "qkv_proj.input", "op": "quantize", "n": 1024, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 6, "rows": {"16": 16}}, {"name": "mlp.down_proj.input", "op": "quantize", "n": 2048, "k": 0, "groups": 1, "variant": "", "format": "fp8-block-128x128", "calls": 2, "rows": {"16": 16}}]');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 4, NULL, 'rmsnorm', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 1, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 5, NULL, 'quantize', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 2, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 6, NULL, 'softmax', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 3, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 16, NULL, 'route', 8, 24, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 4, NULL, NULL, 'groups=1,sigmoid=0,top_groups=1,top_k=2');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 18, NULL, 'rope', 8, 64, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 5, NULL, NULL, 'by_token=0,fp32_table=0,fp8_cache=0,fp8_query=0,kv_heads=2,neox=1,norm=0,q_heads=6,rotary=64');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 19, NULL, 'fused_rmsnorm', 8, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 6, NULL, NULL, 'add=0,keep=0,offset=1,quantize=0');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 20, NULL, 'gate', 8, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 7, NULL, NULL, 'activation=2,keep=0,norm=0,quantize=0');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 0, NULL, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 8, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 1, NULL, 'gemm', 128, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 112, 'full', 'plain', 'timed', 9, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 3, NULL, 'gemm_masked', 32, 264, 512, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 10, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 2, NULL, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 11, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 7, NULL, 'gemm_rowwise', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'invariant', 'chained', 'timed', 12, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 8, NULL, 'gemm_bf16', 16, 264, 512, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 13, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 9, NULL, 'gemm_swiglu', 128, 512, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 14, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 10, NULL, 'experts', 8, 128, 256, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 15, NULL, NULL, 'top_k=2,total=4');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 11, NULL, 'experts_block', 8, 128, 256, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 16, NULL, NULL, 'gated=1,top_k=2,total=4');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 12, NULL, 'experts_rowwise', 8, 128, 256, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 17, NULL, NULL, 'gated=1,top_k=2,total=4');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 13, NULL, 'experts_bf16', 8, 128, 256, 4, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 18, NULL, NULL, 'gated=1,top_k=2,total=4');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 14, NULL, 'experts_mxfp4', 8, 128, 256, 4, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 19, NULL, NULL, 'gated=1,top_k=2,total=4');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 15, NULL, 'experts_int4', 8, 128, 256, 4, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 20, NULL, NULL, 'gated=1,group=32,top_k=2,total=4');
INSERT INTO public.job_problems VALUES ('66f90d8b31bca7ed', 17, NULL, 'decode_attention', 8, 6, 64, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 21, NULL, NULL, 'context=1024,kv_heads=2,queries=1');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 5, NULL, 'rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 22, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 6, NULL, 'rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 23, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 7, NULL, 'add_rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 24, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 8, NULL, 'add_rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 25, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 9, NULL, 'rope', 16, 128, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 26, NULL, NULL, 'by_token=0,fp32_table=0,fp8_cache=0,fp8_query=0,kv_heads=4,neox=1,norm=0,q_heads=8,rotary=128');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 10, NULL, 'silu_mul_quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 27, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 12, NULL, 'quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 28, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 13, NULL, 'quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'timed', 29, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 0, NULL, 'gemm', 16, 2048, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 30, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 1, NULL, 'gemm', 16, 1024, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 31, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 2, NULL, 'gemm', 16, 4096, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 32, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 4, NULL, 'decode_attention', 16, 8, 128, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 34, NULL, NULL, 'context=1024,kv_heads=4,queries=1');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 3, NULL, 'gemm', 16, 1024, 2048, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 36, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('6d77147989838f8c', 11, NULL, 'gemm_swiglu', 16, 4096, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'timed', 35, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('0e1ee0af35d59589', 0, '0e1ee0af35d59589-0000', 'transpose', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'pending', NULL, NULL, NULL, '');
INSERT INTO public.job_problems VALUES ('0e1ee0af35d59589', 1, '0e1ee0af35d59589-0000', 'transpose', 128, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'pending', NULL, NULL, NULL, '');
INSERT INTO public.jobs VALUES ('66f90d8b31bca7ed', 'finished', 'normal', false, false, '[]', 'done', NULL, '2026-12-31 04:47:10.749055+00', '2026-12-31 04:47:13.869389+00', '2026-12-31 04:47:17.137662+00', 'gemm 16x264x512 and 20 more, on H100 80GB HBM3', '[]', NULL);
INSERT INTO public.jobs VALUES ('6d77147989838f8c', 'model', 'normal', false, true, '[]', 'done', NULL, '2026-12-31 04:47:17.209795+00', '2026-12-31 04:47:17.293122+00', '2026-12-31 04:47:18.206908+00', 'A model, tp 1, on H100 80GB HBM3', '[]', 1);
INSERT INTO public.jobs VALUES ('0e1ee0af35d59589', 'waiting', 'high', false, false, '[]', NULL, NULL, '2026-12-31 04:47:20.393634+00', NULL, NULL, 'transpose 64x192 and 1 more, on H100 80GB HBM3', '[]', NULL);
INSERT INTO public.misses VALUES ('gemm', 8, 392, 640, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 12, '2026-12-31 04:47:20.482968+00', NULL, NULL, '');
INSERT INTO public.misses VALUES ('rmsnorm', 4, 640, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 3, '2026-12-31 04:47:20.482968+00', NULL, NULL, '');
INSERT INTO public.name_moves VALUES ('prod', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-31 04:47:20.008449+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('prod', 2, 'set', '9b452ce8f12838bb', '2026-12-31 04:47:20.034831+00', '{"NVIDIA H100 80GB HBM3": "9b452ce8f12838bb"}', '{}');
INSERT INTO public.name_moves VALUES ('prod', 3, 'back', 'f0a3c1b9833fb9e8', '2026-12-31 04:47:20.065878+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{}');
INSERT INTO public.name_moves VALUES ('prod', 4, 'set', '9d19a7e049a3dcd1', '2026-12-31 04:47:20.088912+00', '{"NVIDIA H100 80GB HBM3": "9d19a7e049a3dcd1"}', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}');
INSERT INTO public.name_moves VALUES ('mixed', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-31 04:47:20.110516+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('mixed', 2, 'set', 'd56960a9a98cbe25', '2026-12-31 04:47:20.135407+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8", "NVIDIA H200": "d56960a9a98cbe25"}', '{"NVIDIA H200": null}');
INSERT INTO public.name_moves VALUES ('removed', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-31 04:47:20.161225+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('removed', 2, 'set', '9d19a7e049a3dcd1', '2026-12-31 04:47:20.187839+00', '{"NVIDIA H100 80GB HBM3": "9d19a7e049a3dcd1"}', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}');
INSERT INTO public.name_moves VALUES ('removed', 3, 'remove', NULL, '2026-12-31 04:47:20.20885+00', '{}', '{"NVIDIA H100 80GB HBM3": "9d19a7e049a3dcd1"}');
INSERT INTO public.name_moves VALUES ('revived', 1, 'set', 'f0a3c1b9833fb9e8', '2026-12-31 04:47:20.228321+00', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('revived', 2, 'remove', NULL, '2026-12-31 04:47:20.244946+00', '{}', '{"NVIDIA H100 80GB HBM3": "f0a3c1b9833fb9e8"}');
INSERT INTO public.name_moves VALUES ('revived', 3, 'set', '9d19a7e049a3dcd1', '2026-12-31 04:47:20.265339+00', '{"NVIDIA H100 80GB HBM3": "9d19a7e049a3dcd1"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('orphan', 1, 'set', '4e5591672d147bb5', '2026-12-31 04:47:20.280925+00', '{"NVIDIA H100 80GB HBM3": "4e5591672d147bb5"}', '{"NVIDIA H100 80GB HBM3": null}');
INSERT INTO public.name_moves VALUES ('orphan', 2, 'set', '9d19a7e049a3dcd1', '2026-12-31 04:47:20.292851+00', '{"NVIDIA H100 80GB HBM3": "9d19a7e049a3dcd1"}', '{"NVIDIA H100 80GB HBM3": "4e5591672d147bb5"}');
INSERT INTO public.result_counter VALUES (45, '2026-12-31 04:47:18.585802+00');
INSERT INTO public.result_trials VALUES (1, '[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.46, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.6, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 14.58, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.85}]');
INSERT INTO public.result_trials VALUES (2, '[{"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 13.33, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 16.07}, {"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 18.84, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (3, '[{"config": {"block": 256, "warps": 4, "rows": 4, "loop": false}, "outcome": "timed", "time_us": 13.1, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false}, "outcome": "timed", "time_us": 14.91, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (4, '[{"config": {"own_launch": false}, "outcome": "timed", "time_us": 10.33, "spread_us": 0.0}, {"config": {"own_launch": true}, "outcome": "timed", "time_us": 14.52}]');
INSERT INTO public.result_trials VALUES (5, '[{"config": {"warps": 1, "loads": 1}, "outcome": "timed", "time_us": 10.79, "spread_us": 0.0}, {"config": {"warps": 2, "loads": 1}, "outcome": "timed", "time_us": 13.93}, {"config": {"warps": 4, "loads": 1}, "outcome": "timed", "time_us": 16.45, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (6, '[{"config": {"block": 256, "warps": 1, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.7, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 14.2, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (7, '[{"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 13.64, "spread_us": 0.0}, {"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 17.11, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (8, '[{"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 10.48, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 11.33, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 12.92}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74904}, "outcome": "timed", "time_us": 13.14}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 13.3}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.77}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 15.07}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.23}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 15.45}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 15.65}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 15.73}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 18.11}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 18.34}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 19.22}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 19.29}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 19.93}]');
INSERT INTO public.result_trials VALUES (9, '[{"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 10.83, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 205080}, "outcome": "timed", "time_us": 11.74, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 13.53}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 13.75}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 14.28}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 15.06}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.95}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.05}, {"config": {"block_m": 128, "block_n": 32, "stages": 5, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113256}, "outcome": "timed", "time_us": 17.24}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 225288}, "outcome": "timed", "time_us": 17.81}, {"config": {"block_m": 128, "block_n": 32, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 218296}, "outcome": "timed", "time_us": 18.49}, {"config": {"block_m": 128, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 155800}, "outcome": "timed", "time_us": 18.86, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (10, '[{"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 10.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 10.91, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.34}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 12.54}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 13.04}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 14.96, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.03}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 15.04}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.27}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.57}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 16.4}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.33}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 225288}, "outcome": "timed", "time_us": 17.75}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.79}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 18.91}]');
INSERT INTO public.result_trials VALUES (11, '[{"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 10.42, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 12.14}, {"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 13.21}, {"config": {"block_m": 32, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 13.33}, {"config": {"block_m": 16, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 43264}, "outcome": "timed", "time_us": 13.41}, {"config": {"block_m": 16, "block_n": 32, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 14.09}, {"config": {"block_m": 16, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 26368}, "outcome": "timed", "time_us": 14.96}, {"config": {"block_m": 32, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.11}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.24}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 16.83}, {"config": {"block_m": 16, "block_n": 64, "stages": 6, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.54}, {"config": {"block_m": 32, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.92}, {"config": {"block_m": 16, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 18.46}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 18.95}, {"config": {"block_m": 64, "block_n": 128, "stages": 2, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 19.47, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (12, '[{"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 10.61, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111480}, "outcome": "timed", "time_us": 11.58, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 7, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 72712}, "outcome": "timed", "time_us": 11.88, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 128, "stages": 4, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 70232}, "outcome": "timed", "time_us": 13.54}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 14.4, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 14.96}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 15.02}, {"config": {"block_m": 16, "block_n": 128, "stages": 4, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74328}, "outcome": "timed", "time_us": 15.4}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 16.62}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 16.71}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74904}, "outcome": "timed", "time_us": 17.56}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 18.18}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 18.96}]');
INSERT INTO public.result_trials VALUES (13, '[{"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 1, "multicast": 1, "smem_bytes": 106936}, "outcome": "timed", "time_us": 11.9, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 8, "resident": 2, "unroll": 1, "multicast": 1, "smem_bytes": 111032}, "outcome": "timed", "time_us": 15.1}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 15.21}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 1, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 15.95}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 8, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 173336}, "outcome": "timed", "time_us": 15.96}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 2, "unroll": 1, "multicast": 1, "smem_bytes": 107960}, "outcome": "timed", "time_us": 16.07}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 1, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 17.86}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 18.34}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 169240}, "outcome": "timed", "time_us": 18.39}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 18.54, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 19.96}]');
INSERT INTO public.result_trials VALUES (14, '[{"config": {"block_m": 128, "block_n": 256, "stages": 4, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231512}, "outcome": "timed", "time_us": 11.9, "spread_us": 0.0}, {"config": {"block_m": 128, "block_n": 256, "stages": 4, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 231512}, "outcome": "timed", "time_us": 17.65}]');
INSERT INTO public.result_trials VALUES (15, '[{"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 10.01, "spread_us": 0.0}, {"config": {"block_m": 128, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 12.16}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 12.24}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 12.47, "spread_us": 0.0}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 12.55}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 18.32}]');
INSERT INTO public.result_trials VALUES (16, '[{"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 10.27, "spread_us": 0.0}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 15.72}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 16.68}, {"config": {"block_m": 128, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 16.7}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 17.79}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 18.91}]');
INSERT INTO public.result_trials VALUES (17, '[{"config": {"block_m": 128, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 10.87, "spread_us": 0.0}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 15.03}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 18.12}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 18.32}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 18.63}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 19.52, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (18, '[{"config": {"block_m": 16, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 10.65, "spread_us": 0.0}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 10.65, "spread_us": 0.0}, {"config": {"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 10.91, "spread_us": 0.0}, {"config": {"block_m": 128, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 14.83}, {"config": {"block_m": 128, "split_k": 1, "span": 4, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 14.84}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 15.98}, {"config": {"block_m": 16, "split_k": 1, "span": 4, "ahead_kb": 768, "up_depth": 4, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 17.34}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 19.22, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (23, '[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 11.49, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.87, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 17.13, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 19.28}]');
INSERT INTO public.result_trials VALUES (25, '[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 10.44, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 11.35, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.31}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 19.96, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (26, '[{"config": {"warps": 4, "loads": 1}, "outcome": "timed", "time_us": 11.57, "spread_us": 0.0}, {"config": {"warps": 2, "loads": 1}, "outcome": "timed", "time_us": 11.61, "spread_us": 0.0}, {"config": {"warps": 1, "loads": 1}, "outcome": "timed", "time_us": 18.71}]');
INSERT INTO public.result_trials VALUES (27, '[{"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 14.72, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 16.11}, {"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 16.15}]');
INSERT INTO public.result_trials VALUES (30, '[{"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 10.46, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 10.9, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 11.08, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 12.05}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 12.06}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 12.64}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 75928}, "outcome": "timed", "time_us": 13.44}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 13.73}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 14.03}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 14.55}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 15.25}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 15.34}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 17.62}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 108408}, "outcome": "timed", "time_us": 17.64}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 17.69}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 19.91, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (32, '[{"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 10.04, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 10.56, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 115576}, "outcome": "timed", "time_us": 11.59}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 11.62}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 12.49}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 13.05}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 14.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 14.77}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.01}, {"config": {"block_m": 16, "block_n": 64, "stages": 7, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74760}, "outcome": "timed", "time_us": 15.97}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 75928}, "outcome": "timed", "time_us": 16.23}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 16.25, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107384}, "outcome": "timed", "time_us": 16.91}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 17.91}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 19.33}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 19.8}]');
INSERT INTO public.result_trials VALUES (34, '[{"config": {"resident": 2, "buffer_kb": 32, "min_tiles": 4}, "outcome": "timed", "time_us": 16.17, "spread_us": 0.0}, {"config": {"resident": 1, "buffer_kb": 64, "min_tiles": 4}, "outcome": "timed", "time_us": 16.32, "spread_us": 0.0}, {"config": {"resident": 1, "buffer_kb": 64, "min_tiles": 8}, "outcome": "timed", "time_us": 17.39}, {"config": {"resident": 2, "buffer_kb": 64, "min_tiles": 4}, "outcome": "timed", "time_us": 17.53}]');
INSERT INTO public.result_trials VALUES (35, '[{"config": {"block_m": 128, "block_n": 256, "stages": 4, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231512}, "outcome": "timed", "time_us": 10.57, "spread_us": 0.0}, {"config": {"block_m": 128, "block_n": 256, "stages": 4, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 231512}, "outcome": "timed", "time_us": 12.34}]');
INSERT INTO public.result_trials VALUES (19, '[{"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 11.79, "spread_us": 0.0}, {"config": {"block_m": 64, "split_k": 1, "span": 4, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 11.83, "spread_us": 0.0}, {"config": {"block_m": 16, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 8, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 12.65, "spread_us": 0.0}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 8, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 13.1, "spread_us": 0.0}, {"config": {"block_m": 16, "split_k": 1, "span": 4, "ahead_kb": 768, "up_depth": 8, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 15.66}, {"config": {"block_m": 64, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 16.95}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 19.08}, {"config": {"block_m": 64, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 19.28}]');
INSERT INTO public.result_trials VALUES (20, '[{"config": {"block_m": 16, "split_k": 1, "span": 4, "ahead_kb": 768, "up_depth": 8, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 10.23, "spread_us": 0.0}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 10.45, "spread_us": 0.0}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}, "outcome": "timed", "time_us": 17.14}, {"config": {"block_m": 64, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 17.37}, {"config": {"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 8, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 18.0, "spread_us": 0.0}, {"config": {"block_m": 16, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 8, "down_depth": 1, "down_split": 1}, "outcome": "timed", "time_us": 18.08}, {"config": {"block_m": 64, "split_k": 1, "span": 4, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 18.38}, {"config": {"block_m": 64, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}, "outcome": "timed", "time_us": 19.13}]');
INSERT INTO public.result_trials VALUES (21, '[{"config": {"resident": 1, "buffer_kb": 64, "min_tiles": 8}, "outcome": "timed", "time_us": 10.92, "spread_us": 0.0}, {"config": {"resident": 2, "buffer_kb": 64, "min_tiles": 4}, "outcome": "timed", "time_us": 11.9, "spread_us": 0.0}, {"config": {"resident": 1, "buffer_kb": 64, "min_tiles": 4}, "outcome": "timed", "time_us": 13.35, "spread_us": 0.0}, {"config": {"resident": 2, "buffer_kb": 32, "min_tiles": 4}, "outcome": "timed", "time_us": 14.7}]');
INSERT INTO public.result_trials VALUES (22, '[{"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.49, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 16.43}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 17.74, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.86}]');
INSERT INTO public.result_trials VALUES (24, '[{"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 10.87, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 11.4, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 11.54, "spread_us": 0.0}, {"config": {"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 14.06}]');
INSERT INTO public.result_trials VALUES (28, '[{"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 12.3, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 19.57}, {"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 19.82}]');
INSERT INTO public.result_trials VALUES (29, '[{"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 10.37, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 18.18}, {"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 19.45, "spread_us": 0.0}]');
INSERT INTO public.result_trials VALUES (31, '[{"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}, "outcome": "timed", "time_us": 10.11, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 10.44, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 10.68, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 11.21, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 11.52, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 12.77}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 13.53}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 13.84}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 13.87}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 14.57}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 14.97}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.06}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 17.73, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 18.96}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 19.44}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 19.88}]');
INSERT INTO public.result_trials VALUES (33, '[{"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 11.2, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 11.29, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 169240}, "outcome": "timed", "time_us": 11.69, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 12.13, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.6}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 13.84}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 14.24}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 14.25}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 106936}, "outcome": "timed", "time_us": 15.05}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}, "outcome": "timed", "time_us": 16.71}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 17.31}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 18.09}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 18.48}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 19.26, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 19.88}]');
INSERT INTO public.result_trials VALUES (36, '[{"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 11.2, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 11.29, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 169240}, "outcome": "timed", "time_us": 11.69, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 12.13, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.6}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 13.84}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 14.24}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 14.25}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 106936}, "outcome": "timed", "time_us": 15.05}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}, "outcome": "timed", "time_us": 16.71}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 17.31}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 229080}, "outcome": "timed", "time_us": 18.09}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 18.48}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 19.26, "spread_us": 0.0}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 19.88}]');
INSERT INTO public.result_trials VALUES (37, '[]');
INSERT INTO public.result_trials VALUES (38, '[]');
INSERT INTO public.result_trials VALUES (39, '[]');
INSERT INTO public.result_trials VALUES (40, '[]');
INSERT INTO public.result_trials VALUES (41, '[]');
INSERT INTO public.result_trials VALUES (42, '[]');
INSERT INTO public.result_trials VALUES (43, '[]');
INSERT INTO public.result_trials VALUES (44, '[]');
INSERT INTO public.result_trials VALUES (45, '[]');
INSERT INTO public.results VALUES (1, 'rmsnorm', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}', 12.46, 0, 14.58, 'fake compiler', 'fake driver', '2026-12-31 04:47:14.327638+00', '');
INSERT INTO public.results VALUES (2, 'quantize', 16, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 16, "warps": 4}', 13.33, 0, 18.84, 'fake compiler', 'fake driver', '2026-12-31 04:47:14.527199+00', '');
INSERT INTO public.results VALUES (3, 'softmax', 64, 192, 0, 1, 'fp16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '61661d139426', '{"block": 256, "warps": 4, "rows": 4, "loop": false}', 13.1, 0, 14.91, 'fake compiler', 'fake driver', '2026-12-31 04:47:14.651607+00', '');
INSERT INTO public.results VALUES (4, 'route', 8, 24, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '87931534758b', '{"own_launch": false}', 10.33, 0, 10.33, 'fake compiler', 'fake driver', '2026-12-31 04:47:14.917311+00', 'groups=1,sigmoid=0,top_groups=1,top_k=2');
INSERT INTO public.results VALUES (5, 'rope', 8, 64, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '1f5a21edfa7c', '{"warps": 1, "loads": 1}', 10.79, 0, 16.45, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.038756+00', 'by_token=0,fp32_table=0,fp8_cache=0,fp8_query=0,kv_heads=2,neox=1,norm=0,q_heads=6,rotary=64');
INSERT INTO public.results VALUES (6, 'fused_rmsnorm', 8, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '1e9d83c24bc0', '{"block": 256, "warps": 1, "rows": 1, "loop": false, "early": true, "evict": false}', 12.7, 0, 14.2, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.176354+00', 'add=0,keep=0,offset=1,quantize=0');
INSERT INTO public.results VALUES (7, 'gate', 8, 384, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '32375fbae83d', '{"blocks": 2, "warps": 1}', 13.64, 0, 17.11, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.31599+00', 'activation=2,keep=0,norm=0,quantize=0');
INSERT INTO public.results VALUES (8, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}', 10.48, 0, 10.48, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.545967+00', '');
INSERT INTO public.results VALUES (9, 'gemm', 128, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 112, 'full', 'plain', '6658d7b26497', '{"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}', 10.83, 0, 18.86, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.564979+00', '');
INSERT INTO public.results VALUES (10, 'gemm_masked', 32, 264, 512, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}', 10.09, 0, 14.96, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.592714+00', '');
INSERT INTO public.results VALUES (11, 'gemm', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', 'abb9fff41034', '{"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}', 10.42, 0, 19.47, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.801478+00', '');
INSERT INTO public.results VALUES (12, 'gemm_rowwise', 16, 264, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'invariant', 'chained', '5efc01b0a639ce36', '{"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}', 10.61, 0, 14.4, 'fake compiler', 'fake driver', '2026-12-31 04:47:15.937035+00', '');
INSERT INTO public.results VALUES (13, 'gemm_bf16', 16, 264, 512, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '4452ec4958b8', '{"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 1, "multicast": 1, "smem_bytes": 106936}', 11.9, 0, 18.54, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.060531+00', '');
INSERT INTO public.results VALUES (14, 'gemm_swiglu', 128, 512, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6d2a2f0e8ef7', '{"block_m": 128, "block_n": 256, "stages": 4, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231512}', 11.9, 0, 11.9, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.178232+00', '');
INSERT INTO public.results VALUES (15, 'experts', 8, 128, 256, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '405db139d7b6', '{"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 2, "down_depth": 2, "down_split": 1}', 10.01, 0, 12.47, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.308269+00', 'top_k=2,total=4');
INSERT INTO public.results VALUES (16, 'experts_block', 8, 128, 256, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '53dabaec29f6', '{"block_m": 128, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 2, "down_split": 1}', 10.27, 0, 10.27, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.439849+00', 'gated=1,top_k=2,total=4');
INSERT INTO public.results VALUES (17, 'experts_rowwise', 8, 128, 256, 4, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '27075d712c9a', '{"block_m": 128, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}', 10.87, 0, 19.52, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.569975+00', 'gated=1,top_k=2,total=4');
INSERT INTO public.results VALUES (18, 'experts_bf16', 8, 128, 256, 4, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'ccc52eb75a21', '{"block_m": 16, "split_k": 1, "span": 2, "ahead_kb": 768, "up_depth": 4, "down_depth": 1, "down_split": 1}', 10.65, 0, 19.22, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.699957+00', 'gated=1,top_k=2,total=4');
INSERT INTO public.results VALUES (19, 'experts_mxfp4', 8, 128, 256, 4, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'a0bca24c713e', '{"block_m": 16, "split_k": 1, "span": 1, "ahead_kb": 768, "up_depth": 4, "down_depth": 4, "down_split": 1}', 11.79, 0, 13.1, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.842948+00', 'gated=1,top_k=2,total=4');
INSERT INTO public.results VALUES (20, 'experts_int4', 8, 128, 256, 4, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', 'e0124c703c65', '{"block_m": 16, "split_k": 1, "span": 4, "ahead_kb": 768, "up_depth": 8, "down_depth": 1, "down_split": 1}', 10.23, 0, 18, 'fake compiler', 'fake driver', '2026-12-31 04:47:16.955501+00', 'gated=1,group=32,top_k=2,total=4');
INSERT INTO public.results VALUES (21, 'decode_attention', 8, 6, 64, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '69ea93f86c82', '{"resident": 1, "buffer_kb": 64, "min_tiles": 8}', 10.92, 0, 13.35, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.102371+00', 'context=1024,kv_heads=2,queries=1');
INSERT INTO public.results VALUES (22, 'rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 1024, "warps": 4, "rows": 1, "loop": false, "early": true, "evict": false}', 12.49, 0, 17.74, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.339836+00', '');
INSERT INTO public.results VALUES (23, 'rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}', 11.49, 0, 17.13, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.356503+00', '');
INSERT INTO public.results VALUES (24, 'add_rmsnorm_quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}', 10.87, 0, 11.4, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.369623+00', '');
INSERT INTO public.results VALUES (25, 'add_rmsnorm', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '9bfe08c86299', '{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}', 10.44, 0, 19.96, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.385819+00', '');
INSERT INTO public.results VALUES (26, 'rope', 16, 128, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '1f5a21edfa7c', '{"warps": 4, "loads": 1}', 11.57, 0, 11.57, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.56635+00', 'by_token=0,fp32_table=0,fp8_cache=0,fp8_query=0,kv_heads=4,neox=1,norm=0,q_heads=8,rotary=128');
INSERT INTO public.results VALUES (27, 'silu_mul_quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 8, "warps": 4}', 14.72, 0, 14.72, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.681807+00', '');
INSERT INTO public.results VALUES (30, 'gemm', 16, 2048, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}', 10.46, 0, 19.91, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.826463+00', '');
INSERT INTO public.results VALUES (32, 'gemm', 16, 4096, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}', 10.04, 0, 16.25, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.849755+00', '');
INSERT INTO public.results VALUES (34, 'decode_attention', 16, 8, 128, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '69ea93f86c82', '{"resident": 2, "buffer_kb": 32, "min_tiles": 4}', 16.17, 0, 16.32, 'fake compiler', 'fake driver', '2026-12-31 04:47:18.047092+00', 'context=1024,kv_heads=4,queries=1');
INSERT INTO public.results VALUES (35, 'gemm_swiglu', 16, 4096, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6d2a2f0e8ef7', '{"block_m": 128, "block_n": 256, "stages": 4, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231512}', 10.57, 0, 10.57, 'fake compiler', 'fake driver', '2026-12-31 04:47:18.159666+00', '');
INSERT INTO public.results VALUES (28, 'quantize', 16, 1024, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 8, "warps": 4}', 12.3, 0, 12.3, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.697396+00', '');
INSERT INTO public.results VALUES (29, 'quantize', 16, 2048, 0, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'triton', 'chained', '771cb9e040b5', '{"blocks": 16, "warps": 4}', 10.37, 0, 19.45, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.713349+00', '');
INSERT INTO public.results VALUES (31, 'gemm', 16, 1024, 1024, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113880}', 10.11, 0, 17.73, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.839887+00', '');
INSERT INTO public.results VALUES (33, 'gemm', 16, 1024, 2048, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 3, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}', 11.2, 0, 19.26, 'fake compiler', 'fake driver', '2026-12-31 04:47:17.869266+00', '');
INSERT INTO public.results VALUES (36, 'gemm', 16, 1024, 2048, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}', 11.29, 0, 19.26, 'fake compiler', 'fake driver', '2026-12-31 04:47:18.219257+00', '');
INSERT INTO public.results VALUES (37, 'their.scan', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 256, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-31 04:47:19.51497+00', 'N=1024,x=torch.bfloat16');
INSERT INTO public.results VALUES (38, 'their.scan', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 1024, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-31 04:47:19.51497+00', 'N=4096,x=torch.bfloat16');
INSERT INTO public.results VALUES (39, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 9, NULL, 18, 'book f0a3c1b9833fb9e8', 'book f0a3c1b9833fb9e8', '2026-12-31 04:47:19.567779+00', '');
INSERT INTO public.results VALUES (40, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 1, NULL, 2, 'book 9b452ce8f12838bb', 'book 9b452ce8f12838bb', '2026-12-31 04:47:19.613075+00', '');
INSERT INTO public.results VALUES (41, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 8, NULL, 16, 'book 4e5591672d147bb5', 'book 4e5591672d147bb5', '2026-12-31 04:47:19.664156+00', '');
INSERT INTO public.results VALUES (42, 'gemm', 16, 400, 512, 1, 'fp8', 'NVIDIA H200', 132, 'full', 'chained', '6658d7b26497', '{"block_m": 64, "block_n": 16, "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 8, "swap": false, "unroll": 1}', 7, NULL, 14, 'book d56960a9a98cbe25', 'book d56960a9a98cbe25', '2026-12-31 04:47:19.714708+00', '');
INSERT INTO public.results VALUES (43, 'their.noisy', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 256, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-31 04:47:19.823625+00', 'N=1024,x=torch.bfloat16');
INSERT INTO public.results VALUES (44, 'their.noisy', 1, 1, 0, 1, 'any', 'NVIDIA H100 80GB HBM3', 132, 'autotune', 'chained', '0f3a9c51d27be648', '{"BLOCK": 1024, "scale": 0.5, "mode": "two words", "maxnreg": null}', 12.5, 0, NULL, '', '', '2026-12-31 04:47:19.823625+00', 'N=4096,x=torch.bfloat16');
INSERT INTO public.results VALUES (45, 'gemm_bf16', 256, 264, 512, 1, 'bf16', 'NVIDIA H100 80GB HBM3', 132, 'full', 'chained', '4452ec4958b8', '{"block_m": 64, "block_n": 64, "instead": "cublas", "multicast_operand": "none", "resident": 1, "split_k": 1, "stages": 13, "swap": false, "unroll": 1}', 10, NULL, 20, 'book 02cb1ad8a0dc0a76', 'book 02cb1ad8a0dc0a76', '2026-12-31 04:47:19.917815+00', '');
INSERT INTO public.tasks VALUES ('0e1ee0af35d59589-0000', '0e1ee0af35d59589', 'NVIDIA H100 80GB HBM3', '0e1ee0af35d59589-0000-c41bc4b0', NULL, 0, '{"transpose triton": "cb7fbaa79c46"}');
INSERT INTO public.workers VALUES ('GPU-fake-0', 'NVIDIA H100 80GB HBM3', 'host', false, NULL, '{"gemm full": "6658d7b26497", "gemm classic": "6658d7b26497", "gemm triton": "abb9fff41034", "gemm invariant": "e084e9cab98b1092", "gemm invariant_triton": "6fe9a9544ffabb0c", "gemm_contiguous full": "6658d7b26497", "gemm_contiguous classic": "6658d7b26497", "gemm_contiguous triton": "abb9fff41034", "gemm_contiguous invariant": "e084e9cab98b1092", "gemm_contiguous invariant_triton": "6fe9a9544ffabb0c", "gemm_masked full": "6658d7b26497", "gemm_masked classic": "6658d7b26497", "gemm_masked triton": "abb9fff41034", "gemm_masked invariant": "e084e9cab98b1092", "gemm_masked invariant_triton": "6fe9a9544ffabb0c", "gemm_swiglu full": "6d2a2f0e8ef7", "gemm_rowwise full": "d2a824bfccbe", "gemm_rowwise triton": "d92b78bcd78c", "gemm_rowwise invariant": "5efc01b0a639ce36", "gemm_rowwise invariant_triton": "c9dd042c04121591", "gemm_bf16 full": "4452ec4958b8", "gemm_bf16 triton": "7fc28214c7d6", "gemm_bf16 invariant": "dd0fcee45278fdac", "gemm_bf16 invariant_triton": "36a8bbfd0dbc0a7d", "experts full": "405db139d7b6", "experts triton": "8c3b0fa98511", "experts invariant": "ff2e702aaea7c658", "experts invariant_triton": "58961f655c62e1d4", "experts_block full": "53dabaec29f6", "experts_block invariant": "8dcb959c5184af08", "experts_rowwise full": "27075d712c9a", "experts_rowwise triton": "db14b88b0fda", "experts_rowwise invariant": "25413e489efb3850", "experts_rowwise invariant_triton": "9e484a1722640261", "experts_bf16 full": "ccc52eb75a21", "experts_bf16 invariant": "614ca3bb16b06ba1", "experts_mxfp4 full": "a0bca24c713e", "experts_mxfp4 invariant": "6c788dd6489a367c", "experts_int4 full": "e0124c703c65", "experts_int4 invariant": "ad0b995d3f5c7614", "route full": "87931534758b", "layernorm triton": "9bfe08c86299", "layernorm invariant": "e0c207eee1e04dbd", "layernorm_quantize triton": "9bfe08c86299", "layernorm_quantize invariant": "e0c207eee1e04dbd", "add_layernorm triton": "9bfe08c86299", "add_layernorm invariant": "e0c207eee1e04dbd", "add_layernorm_quantize triton": "9bfe08c86299", "add_layernorm_quantize invariant": "e0c207eee1e04dbd", "rmsnorm triton": "9bfe08c86299", "rmsnorm invariant": "e0c207eee1e04dbd", "rmsnorm_quantize triton": "9bfe08c86299", "rmsnorm_quantize invariant": "e0c207eee1e04dbd", "add_rmsnorm triton": "9bfe08c86299", "add_rmsnorm invariant": "e0c207eee1e04dbd", "add_rmsnorm_quantize triton": "9bfe08c86299", "add_rmsnorm_quantize invariant": "e0c207eee1e04dbd", "quantize triton": "771cb9e040b5", "silu_mul_quantize triton": "771cb9e040b5", "quantize_rowwise triton": "f7edffdc7909", "silu_mul_quantize_rowwise triton": "f7edffdc7909", "fused_rmsnorm triton": "1e9d83c24bc0", "fused_rmsnorm invariant": "3e57592631d93f68", "gate triton": "32375fbae83d", "gate invariant": "d536a29a747a8102", "matmul_fp16 triton": "0ff3925414ab", "transpose triton": "cb7fbaa79c46", "softmax triton": "61661d139426", "decode_attention full": "69ea93f86c82", "rope triton": "1f5a21edfa7c", "rope invariant": "b2876523c6278da8"}', NULL);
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
