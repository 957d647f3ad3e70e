BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('47115ca0-1ad1-424a-aaf4-b1c6e8e2c4b6','1',1798281477000,1798281477000,'tilebook');
CREATE TABLE books (
	id TEXT NOT NULL, 
	name TEXT, 
	gpu TEXT NOT NULL, 
	entries INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_books PRIMARY KEY (id)
);
INSERT INTO "books" VALUES('063bf587c180d30b','published','NVIDIA H100 80GB HBM3',7,'2026-12-26 10:37:58.616176',X'7B2274696C65626F6F6B5F626F6F6B223A20312C0A22677075223A207B226E616D65223A20224E5649444941204831303020383047422048424D33222C202261726368223A2039302C20226E756D5F736D73223A203133322C2022736D656D5F6279746573223A203233323434387D2C0A22636F6E66696773223A207B0A22313164353936366533353666223A207B22626C6F636B223A203235362C20226C6F6F70223A2066616C73652C2022726F7773223A20342C20227761727073223A20347D2C0A22356234343061303330633239223A207B22626C6F636B5F6D223A2036342C2022626C6F636B5F6E223A2031362C20226D756C746963617374223A20312C20226D756C7469636173745F6F706572616E64223A20226E6F6E65222C20227265736964656E74223A20322C2022736D656D5F6279746573223A203130373139322C202273706C69745F6B223A20312C2022737461676573223A2031302C202273776170223A2066616C73652C2022756E726F6C6C223A20347D2C0A22373834343863366462616539223A207B22626C6F636B5F6D223A2036342C2022626C6F636B5F6E223A2031362C20226D756C746963617374223A20312C20226D756C7469636173745F6F706572616E64223A20226E6F6E65222C20227265736964656E74223A20312C2022736D656D5F6279746573223A2038363136382C202273706C69745F6B223A20312C2022737461676573223A20382C202273776170223A2066616C73652C2022756E726F6C6C223A20317D2C0A22386265623961633164343063223A207B22626C6F636B223A203531322C20226561726C79223A20747275652C20226576696374223A2066616C73652C20226C6F6F70223A2066616C73652C2022726F7773223A20312C20227761727073223A20327D2C0A22643638336361356662643764223A207B22626C6F636B5F6D223A203132382C2022626C6F636B5F6E223A2031362C20226D756C746963617374223A20312C2022736D656D5F6279746573223A203131353037322C2022737461676573223A20362C202273776170223A2066616C73652C20227761727073223A20347D2C0A22643837326131636362373265223A207B22626C6F636B73223A2031362C20227761727073223A20347D2C0A22653334626336313664333130223A207B22626C6F636B5F6D223A2036342C2022626C6F636B5F6E223A2033322C20226D756C746963617374223A20312C20226D756C7469636173745F6F706572616E64223A20226E6F6E65222C20227265736964656E74223A20322C2022736D656D5F6279746573223A203130343630302C202273706C69745F6B223A20312C2022737461676573223A20382C202273776170223A2066616C73652C2022756E726F6C6C223A20347D0A7D2C0A22736861706573223A205B0A7B226F70223A202267656D6D222C20226E223A203236342C20226B223A203531322C202267726F757073223A20312C20226474797065223A2022667038222C20226E756D5F736D73223A203131322C20227370616365223A202266756C6C222C202274696D696E67223A2022706C61696E222C2022656E7472696573223A205B0A5B3132382C22363635386437623236343937222C22653334626336313664333130222C31302E38332C31382E38365D0A5D7D2C0A7B226F70223A202267656D6D222C20226E223A203236342C20226B223A203531322C202267726F757073223A20312C20226474797065223A2022667038222C20226E756D5F736D73223A203133322C20227370616365223A202266756C6C222C202274696D696E67223A2022636861696E6564222C2022656E7472696573223A205B0A5B31362C22363635386437623236343937222C22373834343863366462616539222C31302E34382C31302E34385D0A5D7D2C0A7B226F70223A202267656D6D222C20226E223A203236342C20226B223A203531322C202267726F757073223A20312C20226474797065223A2022667038222C20226E756D5F736D73223A203133322C20227370616365223A2022747269746F6E222C202274696D696E67223A2022636861696E6564222C2022656E7472696573223A205B0A5B31362C22616262396666663431303334222C22643638336361356662643764222C31302E34322C31392E34375D0A5D7D2C0A7B226F70223A202267656D6D5F6D61736B6564222C20226E223A203236342C20226B223A203531322C202267726F757073223A20342C20226474797065223A2022667038222C20226E756D5F736D73223A203133322C20227370616365223A202266756C6C222C202274696D696E67223A2022636861696E6564222C2022656E7472696573223A205B0A5B33322C22363635386437623236343937222C22356234343061303330633239222C31302E30392C31342E39365D0A5D7D2C0A7B226F70223A20227175616E74697A65222C20226E223A203338342C20226B223A20302C202267726F757073223A20312C20226474797065223A202262663136222C20226E756D5F736D73223A203133322C20227370616365223A2022747269746F6E222C202274696D696E67223A2022636861696E6564222C2022656E7472696573223A205B0A5B31362C22373731636239653034306235222C22643837326131636362373265222C31332E33332C31382E38345D0A5D7D2C0A7B226F70223A2022726D736E6F726D222C20226E223A203338342C20226B223A20302C202267726F757073223A20312C20226474797065223A202262663136222C20226E756D5F736D73223A203133322C20227370616365223A2022747269746F6E222C202274696D696E67223A2022636861696E6564222C2022656E7472696573223A205B0A5B31362C22396266653038633836323939222C22386265623961633164343063222C31322E34362C31342E35385D0A5D7D2C0A7B226F70223A2022736F66746D6178222C20226E223A203139322C20226B223A20302C202267726F757073223A20312C20226474797065223A202266703136222C20226E756D5F736D73223A203133322C20227370616365223A2022747269746F6E222C202274696D696E67223A2022636861696E6564222C2022656E7472696573223A205B0A5B36342C22363136363164313339343236222C22313164353936366533353666222C31332E312C31342E39315D0A5D7D0A5D7D0A');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE gpus (
	name TEXT NOT NULL, 
	arch INTEGER NOT NULL, 
	num_sms INTEGER NOT NULL, 
	smem_bytes INTEGER NOT NULL, 
	CONSTRAINT pk_gpus PRIMARY KEY (name)
);
INSERT INTO "gpus" VALUES('NVIDIA H100 80GB HBM3',90,132,232448);
CREATE TABLE job_problems (
	job_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	task_id TEXT, 
	op TEXT NOT NULL, 
	m INTEGER NOT NULL, 
	n INTEGER NOT NULL, 
	k INTEGER NOT NULL, 
	groups INTEGER NOT NULL, 
	dtype TEXT NOT NULL, 
	gpu TEXT NOT NULL, 
	num_sms INTEGER NOT NULL, 
	space TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	status TEXT NOT NULL, 
	result_id INTEGER, 
	reason TEXT, 
	trials JSON, 
	CONSTRAINT pk_job_problems PRIMARY KEY (job_id, position), 
	CONSTRAINT fk_job_problems_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_job_problems_task_id FOREIGN KEY(task_id) REFERENCES tasks (id), 
	CONSTRAINT fk_job_problems_result_id FOREIGN KEY(result_id) REFERENCES results (id)
);
INSERT INTO "job_problems" VALUES('7989c494cc8642bb',0,'7989c494cc8642bb-0000','gemm',16,264,512,1,'fp8','NVIDIA H100 80GB HBM3',132,'full','chained','timed',4,NULL,NULL);
INSERT INTO "job_problems" VALUES('7989c494cc8642bb',1,'7989c494cc8642bb-0000','gemm',128,264,512,1,'fp8','NVIDIA H100 80GB HBM3',112,'full','plain','timed',5,NULL,NULL);
INSERT INTO "job_problems" VALUES('7989c494cc8642bb',2,'7989c494cc8642bb-0000','gemm',16,264,512,1,'fp8','NVIDIA H100 80GB HBM3',132,'triton','chained','timed',6,NULL,NULL);
INSERT INTO "job_problems" VALUES('7989c494cc8642bb',3,'7989c494cc8642bb-0000','gemm_masked',32,264,512,4,'fp8','NVIDIA H100 80GB HBM3',132,'full','chained','timed',7,NULL,NULL);
INSERT INTO "job_problems" VALUES('7989c494cc8642bb',4,'7989c494cc8642bb-0000','rmsnorm',16,384,0,1,'bf16','NVIDIA H100 80GB HBM3',132,'triton','chained','timed',1,NULL,NULL);
INSERT INTO "job_problems" VALUES('7989c494cc8642bb',5,'7989c494cc8642bb-0000','quantize',16,384,0,1,'bf16','NVIDIA H100 80GB HBM3',132,'triton','chained','timed',2,NULL,NULL);
INSERT INTO "job_problems" VALUES('7989c494cc8642bb',6,'7989c494cc8642bb-0000','softmax',64,192,0,1,'fp16','NVIDIA H100 80GB HBM3',132,'triton','chained','timed',3,NULL,NULL);
INSERT INTO "job_problems" VALUES('b9b0737932d0b056',0,'b9b0737932d0b056-0000','transpose',64,192,0,1,'fp16','NVIDIA H100 80GB HBM3',132,'triton','chained','pending',NULL,NULL,NULL);
INSERT INTO "job_problems" VALUES('b9b0737932d0b056',1,'b9b0737932d0b056-0000','transpose',128,192,0,1,'fp16','NVIDIA H100 80GB HBM3',132,'triton','chained','pending',NULL,NULL,NULL);
CREATE TABLE jobs (
	id TEXT NOT NULL, 
	name TEXT, 
	priority TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	force BOOLEAN NOT NULL, 
	for_model BOOLEAN NOT NULL, 
	skipped JSON NOT NULL, 
	ending TEXT, 
	error TEXT, 
	created_at DATETIME NOT NULL, 
	started_at DATETIME, 
	finished_at DATETIME, 
	CONSTRAINT pk_jobs PRIMARY KEY (id)
);
INSERT INTO "jobs" VALUES('7989c494cc8642bb','finished','normal','992e4bc2372d',0,0,'[]','done',NULL,'2026-12-26 10:37:55.944195','2026-12-26 10:37:58.217061','2026-12-26 10:37:58.581425');
INSERT INTO "jobs" VALUES('b9b0737932d0b056','waiting','high','992e4bc2372d',0,0,'[]',NULL,NULL,'2026-12-26 10:38:02.252288',NULL,NULL);
CREATE TABLE misses (
	op TEXT NOT NULL, 
	m INTEGER NOT NULL, 
	n INTEGER NOT NULL, 
	k INTEGER NOT NULL, 
	groups INTEGER NOT NULL, 
	dtype TEXT NOT NULL, 
	gpu TEXT NOT NULL, 
	num_sms INTEGER NOT NULL, 
	space TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	count BIGINT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	tried_revision TEXT, 
	job_id TEXT, 
	CONSTRAINT pk_misses PRIMARY KEY (op, m, n, k, groups, dtype, gpu, num_sms, space, timing), 
	CONSTRAINT fk_misses_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "misses" VALUES('gemm',8,392,640,1,'fp8','NVIDIA H100 80GB HBM3',132,'full','chained',12,'2026-12-26 10:38:02.277653',NULL,NULL);
INSERT INTO "misses" VALUES('rmsnorm',4,640,0,1,'bf16','NVIDIA H100 80GB HBM3',132,'triton','chained',3,'2026-12-26 10:38:02.277653',NULL,NULL);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
INSERT INTO "operation_outputs" VALUES('7989c494cc8642bb-0000-f1e04fc7',1,'_Worker.run.<locals>.run_to_its_end','null',NULL,NULL,1798281478209,1798281478584,'portable_json','tilebook',1798281478000);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES('4CACA84DAD7D9DAA8ABD58C5C1C77D07','gpu:NVIDIA H100 80GB HBM3:992e4bc2372d',NULL,1,NULL,NULL,1,0,0.1,1798281477000,1798281477080,'tilebook',NULL,NULL,NULL,NULL);
CREATE TABLE result_counter (
	last_id INTEGER NOT NULL
);
INSERT INTO "result_counter" VALUES(7);
CREATE TABLE result_trials (
	result_id INTEGER NOT NULL, 
	trials JSON NOT NULL, 
	CONSTRAINT pk_result_trials PRIMARY KEY (result_id), 
	CONSTRAINT fk_result_trials_result_id FOREIGN KEY(result_id) REFERENCES results (id)
);
INSERT INTO "result_trials" VALUES(1,'[{"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.46, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 12.6, "spread_us": 0.0}, {"config": {"block": 512, "warps": 2, "rows": 1, "loop": false, "early": false, "evict": false}, "outcome": "timed", "time_us": 14.58, "spread_us": 0.0}, {"config": {"block": 256, "warps": 4, "rows": 4, "loop": false, "early": true, "evict": false}, "outcome": "timed", "time_us": 17.85}]');
INSERT INTO "result_trials" VALUES(2,'[{"config": {"blocks": 16, "warps": 4}, "outcome": "timed", "time_us": 13.33, "spread_us": 0.0}, {"config": {"blocks": 2, "warps": 1}, "outcome": "timed", "time_us": 16.07}, {"config": {"blocks": 8, "warps": 4}, "outcome": "timed", "time_us": 18.84, "spread_us": 0.0}]');
INSERT INTO "result_trials" VALUES(3,'[{"config": {"block": 256, "warps": 4, "rows": 4, "loop": false}, "outcome": "timed", "time_us": 13.1, "spread_us": 0.0}, {"config": {"block": 256, "warps": 1, "rows": 1, "loop": false}, "outcome": "timed", "time_us": 14.91, "spread_us": 0.0}]');
INSERT INTO "result_trials" VALUES(4,'[{"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 10.48, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 168216}, "outcome": "timed", "time_us": 11.33, "spread_us": 0.0}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 222936}, "outcome": "timed", "time_us": 12.92}, {"config": {"block_m": 8, "block_n": 64, "stages": 8, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 3, "unroll": 4, "multicast": 1, "smem_bytes": 74904}, "outcome": "timed", "time_us": 13.14}, {"config": {"block_m": 16, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 166168}, "outcome": "timed", "time_us": 13.3}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 150808}, "outcome": "timed", "time_us": 13.77}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105912}, "outcome": "timed", "time_us": 15.07}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 228200}, "outcome": "timed", "time_us": 15.23}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 4, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 231272}, "outcome": "timed", "time_us": 15.45}, {"config": {"block_m": 8, "block_n": 128, "stages": 13, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 230248}, "outcome": "timed", "time_us": 15.65}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 112344}, "outcome": "timed", "time_us": 15.73}, {"config": {"block_m": 8, "block_n": 128, "stages": 6, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 105336}, "outcome": "timed", "time_us": 18.11}, {"config": {"block_m": 8, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 149784}, "outcome": "timed", "time_us": 18.34}, {"config": {"block_m": 16, "block_n": 128, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 227032}, "outcome": "timed", "time_us": 19.22}, {"config": {"block_m": 16, "block_n": 64, "stages": 11, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 114248}, "outcome": "timed", "time_us": 19.29}, {"config": {"block_m": 8, "block_n": 64, "stages": 12, "multicast_operand": "none", "swap": true, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113368}, "outcome": "timed", "time_us": 19.93}]');
INSERT INTO "result_trials" VALUES(5,'[{"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 10.83, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 205080}, "outcome": "timed", "time_us": 11.74, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 13.53}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 13.75}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 14.28}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 15.06}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 15.37}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.95}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.05}, {"config": {"block_m": 128, "block_n": 32, "stages": 5, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 113256}, "outcome": "timed", "time_us": 17.24}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "b", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 225288}, "outcome": "timed", "time_us": 17.81}, {"config": {"block_m": 128, "block_n": 32, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 218296}, "outcome": "timed", "time_us": 18.49}, {"config": {"block_m": 128, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 155800}, "outcome": "timed", "time_us": 18.86, "spread_us": 0.0}]');
INSERT INTO "result_trials" VALUES(6,'[{"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 10.42, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 12.14}, {"config": {"block_m": 128, "block_n": 16, "stages": 6, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 115072}, "outcome": "timed", "time_us": 13.21}, {"config": {"block_m": 32, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 13.33}, {"config": {"block_m": 16, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 43264}, "outcome": "timed", "time_us": 13.41}, {"config": {"block_m": 16, "block_n": 32, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 14.09}, {"config": {"block_m": 16, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 26368}, "outcome": "timed", "time_us": 14.96}, {"config": {"block_m": 32, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 14.99}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.11}, {"config": {"block_m": 128, "block_n": 16, "stages": 10, "warps": 8, "swap": false, "multicast": 1, "smem_bytes": 191104}, "outcome": "timed", "time_us": 16.24}, {"config": {"block_m": 64, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 16.83}, {"config": {"block_m": 16, "block_n": 64, "stages": 6, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.54}, {"config": {"block_m": 32, "block_n": 16, "stages": 10, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 64384}, "outcome": "timed", "time_us": 17.92}, {"config": {"block_m": 16, "block_n": 32, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 39040}, "outcome": "timed", "time_us": 18.46}, {"config": {"block_m": 16, "block_n": 64, "stages": 10, "warps": 4, "swap": true, "multicast": 1, "smem_bytes": 106624}, "outcome": "timed", "time_us": 18.95}, {"config": {"block_m": 64, "block_n": 128, "stages": 2, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 51712}, "outcome": "timed", "time_us": 19.47, "spread_us": 0.0}]');
INSERT INTO "result_trials" VALUES(7,'[{"config": {"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}, "outcome": "timed", "time_us": 10.09, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 16, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 170264}, "outcome": "timed", "time_us": 10.91, "spread_us": 0.0}, {"config": {"block_m": 32, "block_n": 64, "stages": 9, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 111912}, "outcome": "timed", "time_us": 12.34}, {"config": {"block_m": 64, "block_n": 80, "stages": 11, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 216008}, "outcome": "timed", "time_us": 12.54}, {"config": {"block_m": 32, "block_n": 64, "stages": 16, "multicast_operand": "none", "swap": true, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 198936}, "outcome": "timed", "time_us": 13.04}, {"config": {"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}, "outcome": "timed", "time_us": 14.52}, {"config": {"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}, "outcome": "timed", "time_us": 14.96, "spread_us": 0.0}, {"config": {"block_m": 64, "block_n": 96, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 219832}, "outcome": "timed", "time_us": 15.03}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.27}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 205080}, "outcome": "timed", "time_us": 15.57}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 16.4}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.33}, {"config": {"block_m": 64, "block_n": 64, "stages": 13, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 224744}, "outcome": "timed", "time_us": 17.79}, {"config": {"block_m": 64, "block_n": 32, "stages": 16, "multicast_operand": "a", "swap": false, "split_k": 1, "resident": 1, "unroll": 4, "multicast": 2, "smem_bytes": 205080}, "outcome": "timed", "time_us": 18.36}, {"config": {"block_m": 64, "block_n": 48, "stages": 15, "multicast_operand": "none", "swap": false, "split_k": 2, "resident": 1, "unroll": 4, "multicast": 1, "smem_bytes": 225288}, "outcome": "timed", "time_us": 18.91}, {"config": {"block_m": 64, "block_n": 48, "stages": 7, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 108424}, "outcome": "timed", "time_us": 19.39}]');
CREATE TABLE results (
	id INTEGER NOT NULL, 
	op TEXT NOT NULL, 
	m INTEGER NOT NULL, 
	n INTEGER NOT NULL, 
	k INTEGER NOT NULL, 
	groups INTEGER NOT NULL, 
	dtype TEXT NOT NULL, 
	gpu TEXT NOT NULL, 
	num_sms INTEGER NOT NULL, 
	space TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	config JSON NOT NULL, 
	time_us DOUBLE NOT NULL, 
	spread_us DOUBLE, 
	baseline_us DOUBLE, 
	compiler TEXT NOT NULL, 
	driver TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_results PRIMARY KEY (id)
);
INSERT INTO "results" VALUES(1,'rmsnorm',16,384,0,1,'bf16','NVIDIA H100 80GB HBM3',132,'triton','chained','9bfe08c86299','{"block": 512, "warps": 2, "rows": 1, "loop": false, "early": true, "evict": false}',12.46,0.0,14.58,'fake compiler','fake driver','2026-12-26 10:37:58.522718');
INSERT INTO "results" VALUES(2,'quantize',16,384,0,1,'bf16','NVIDIA H100 80GB HBM3',132,'triton','chained','771cb9e040b5','{"blocks": 16, "warps": 4}',13.33,0.0,18.84,'fake compiler','fake driver','2026-12-26 10:37:58.534735');
INSERT INTO "results" VALUES(3,'softmax',64,192,0,1,'fp16','NVIDIA H100 80GB HBM3',132,'triton','chained','61661d139426','{"block": 256, "warps": 4, "rows": 4, "loop": false}',13.1,0.0,14.91,'fake compiler','fake driver','2026-12-26 10:37:58.538346');
INSERT INTO "results" VALUES(4,'gemm',16,264,512,1,'fp8','NVIDIA H100 80GB HBM3',132,'full','chained','6658d7b26497','{"block_m": 64, "block_n": 16, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 1, "unroll": 1, "multicast": 1, "smem_bytes": 86168}',10.48,0.0,10.48,'fake compiler','fake driver','2026-12-26 10:37:58.545018');
INSERT INTO "results" VALUES(5,'gemm',128,264,512,1,'fp8','NVIDIA H100 80GB HBM3',112,'full','plain','6658d7b26497','{"block_m": 64, "block_n": 32, "stages": 8, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 104600}',10.83,0.0,18.86,'fake compiler','fake driver','2026-12-26 10:37:58.553647');
INSERT INTO "results" VALUES(6,'gemm',16,264,512,1,'fp8','NVIDIA H100 80GB HBM3',132,'triton','chained','abb9fff41034','{"block_m": 128, "block_n": 16, "stages": 6, "warps": 4, "swap": false, "multicast": 1, "smem_bytes": 115072}',10.42,0.0,19.47,'fake compiler','fake driver','2026-12-26 10:37:58.563342');
INSERT INTO "results" VALUES(7,'gemm_masked',32,264,512,4,'fp8','NVIDIA H100 80GB HBM3',132,'full','chained','6658d7b26497','{"block_m": 64, "block_n": 16, "stages": 10, "multicast_operand": "none", "swap": false, "split_k": 1, "resident": 2, "unroll": 4, "multicast": 1, "smem_bytes": 107192}',10.09,0.0,14.96,'fake compiler','fake driver','2026-12-26 10:37:58.573846');
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE tasks (
	id TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	gpu TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	priority TEXT NOT NULL, 
	workflow_id TEXT NOT NULL, 
	holder TEXT, 
	deaths INTEGER NOT NULL, 
	started BOOLEAN NOT NULL, 
	finished BOOLEAN NOT NULL, 
	CONSTRAINT pk_tasks PRIMARY KEY (id), 
	CONSTRAINT fk_tasks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "tasks" VALUES('7989c494cc8642bb-0000','7989c494cc8642bb','NVIDIA H100 80GB HBM3','992e4bc2372d','normal','7989c494cc8642bb-0000-f1e04fc7',NULL,0,1,1);
INSERT INTO "tasks" VALUES('b9b0737932d0b056-0000','b9b0737932d0b056','NVIDIA H100 80GB HBM3','992e4bc2372d','high','b9b0737932d0b056-0000-310b54b6',NULL,0,0,0);
CREATE TABLE workers (
	id TEXT NOT NULL, 
	gpu TEXT NOT NULL, 
	host TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	gpu_in_use BOOLEAN NOT NULL, 
	seen_at DATETIME, 
	CONSTRAINT pk_workers PRIMARY KEY (id)
);
INSERT INTO "workers" VALUES('GPU-fake-0','NVIDIA H100 80GB HBM3','host','992e4bc2372d',0,NULL);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('7989c494cc8642bb-0000-f1e04fc7','{"namedArgs":{},"positionalArgs":["7989c494cc8642bb-0000","7989c494cc8642bb-0000-f1e04fc7"]}',1798281475000);
INSERT INTO "workflow_input" VALUES('b9b0737932d0b056-0000-310b54b6','{"namedArgs":{},"positionalArgs":["b9b0737932d0b056-0000","b9b0737932d0b056-0000-310b54b6"]}',1798281482000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('7989c494cc8642bb-0000-f1e04fc7','null',NULL,1798281478000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('7989c494cc8642bb-0000-f1e04fc7','SUCCESS','run_task',NULL,NULL,NULL,NULL,NULL,NULL,'GPU-fake-0',1798281475000,1798281478000,'1',NULL,NULL,NULL,1,'gpu:NVIDIA H100 80GB HBM3:992e4bc2372d',NULL,NULL,NULL,1798281478000,NULL,100,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798281478000,'null',NULL,NULL,0,'tilebook','f081b305-e047-4a9c-bb41-5e848338eb2e',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('b9b0737932d0b056-0000-310b54b6','ENQUEUED','run_task',NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798281482000,1798281482000,NULL,NULL,NULL,NULL,0,'gpu:NVIDIA H100 80GB HBM3:992e4bc2372d',NULL,NULL,NULL,NULL,NULL,10,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,NULL,'null',NULL,NULL,0,'tilebook','73e68a48-9c51-4c4b-b62c-06ef20749c3c',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_results_n_k_m ON results (n, k, m);
CREATE INDEX ix_jobs_created_at ON jobs (created_at);
CREATE INDEX ix_jobs_ending ON jobs (ending);
CREATE INDEX ix_tasks_job_id ON tasks (job_id);
CREATE INDEX ix_tasks_finished ON tasks (finished);
CREATE INDEX ix_job_problems_task_id ON job_problems (task_id);
CREATE INDEX ix_job_problems_job_id_status ON job_problems (job_id, status);
CREATE INDEX ix_misses_count ON misses (count);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
