-- The views that AMD's readers and users' queries expect. A row is identified by its id together with its recording's guid.

CREATE VIEW processes AS
SELECT n.id AS nid, n.machine_id, n.system_name, n.hostname, n.release AS system_release, n.version AS system_version,
  p.guid, p.ppid, p.pid, p.init, p.start, p.end, p.fini, p.command
FROM rocpd_info_process p
JOIN rocpd_info_node n ON (n.id, n.guid) = (p.nid, p.guid);

CREATE VIEW threads AS
SELECT n.id AS nid, n.machine_id, n.system_name, n.hostname, n.release AS system_release, n.version AS system_version,
  p.guid, p.ppid, p.pid, t.tid, t.start, t.end, t.name
FROM rocpd_info_thread t
JOIN rocpd_info_process p ON (p.id, p.guid) = (t.pid, t.guid)
JOIN rocpd_info_node n ON (n.id, n.guid) = (t.nid, t.guid);

CREATE VIEW code_objects AS
SELECT o.id, o.guid, o.nid, p.pid, a.absolute_index AS agent_abs_index, o.uri, o.load_base, o.load_size, o.load_delta,
  o.storage_type AS storage_type_str, json_extract(o.extdata, '$.size') AS code_object_size,
  json_extract(o.extdata, '$.storage_type') AS storage_type, json_extract(o.extdata, '$.memory_base') AS memory_base,
  json_extract(o.extdata, '$.memory_size') AS memory_size
FROM rocpd_info_code_object o
JOIN rocpd_info_agent a ON (a.id, a.guid) = (o.agent_id, o.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (o.pid, o.guid);

CREATE VIEW kernel_symbols AS
SELECT s.id, s.guid, s.nid, p.pid, s.code_object_id, s.kernel_name, s.display_name, s.kernel_object,
  s.kernarg_segment_size, s.kernarg_segment_alignment, s.group_segment_size, s.private_segment_size, s.sgpr_count,
  s.arch_vgpr_count, s.accum_vgpr_count, json_extract(s.extdata, '$.size') AS kernel_symbol_size,
  json_extract(s.extdata, '$.kernel_id') AS kernel_id,
  json_extract(s.extdata, '$.kernel_code_entry_byte_offset') AS kernel_code_entry_byte_offset,
  json_extract(s.extdata, '$.formatted_kernel_name') AS formatted_kernel_name,
  json_extract(s.extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
  json_extract(s.extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
  json_extract(s.extdata, '$.kernel_address.handle') AS kernel_address
FROM rocpd_info_kernel_symbol s
JOIN rocpd_info_process p ON (p.id, p.guid) = (s.pid, s.guid);

CREATE VIEW regions AS
SELECT r.id, r.guid, c.string AS category, n.string AS name, r.nid, p.pid, t.tid, r.start, r.end,
  r.end - r.start AS duration, r.event_id, e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id, e.extdata,
  e.call_stack, e.line_info
FROM rocpd_region r
JOIN rocpd_event e ON (e.id, e.guid) = (r.event_id, r.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
JOIN rocpd_string n ON (n.id, n.guid) = (r.name_id, r.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (r.pid, r.guid)
JOIN rocpd_info_thread t ON (t.id, t.guid) = (r.tid, r.guid);

CREATE VIEW region_args AS
SELECT r.id, r.guid, r.nid, p.pid, a.type, a.name, a.value
FROM rocpd_region r
JOIN rocpd_arg a USING (event_id, guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (r.pid, r.guid);

CREATE VIEW samples AS
SELECT s.id, s.guid, c.string AS category, n.string AS name, k.nid, p.pid, t.tid, s.timestamp, s.event_id, e.stack_id,
  e.parent_stack_id, e.correlation_id AS corr_id, e.extdata, e.call_stack, e.line_info
FROM rocpd_sample s
JOIN rocpd_event e ON (e.id, e.guid) = (s.event_id, s.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
JOIN rocpd_track k ON (k.id, k.guid) = (s.track_id, s.guid)
LEFT JOIN rocpd_string n ON (n.id, n.guid) = (k.name_id, k.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (k.pid, k.guid)
JOIN rocpd_info_thread t ON (t.id, t.guid) = (k.tid, k.guid);

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "end", 0 AS duration, event_id,
  stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS
SELECT *
FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW kernels AS
SELECT k.id, k.guid, t.tid, c.string AS category, n.string AS region, s.display_name AS name, k.nid, p.pid,
  a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index, a.type_index AS agent_type_index,
  a.type AS agent_type, s.code_object_id, k.kernel_id, k.dispatch_id, k.stream_id, k.queue_id, q.name AS queue,
  st.name AS stream, k.start, k.end, k.end - k.start AS duration, k.grid_size_x AS grid_x, k.grid_size_y AS grid_y,
  k.grid_size_z AS grid_z, k.workgroup_size_x AS workgroup_x, k.workgroup_size_y AS workgroup_y,
  k.workgroup_size_z AS workgroup_z, k.group_segment_size AS lds_size, k.private_segment_size AS scratch_size,
  s.arch_vgpr_count AS vgpr_count, s.accum_vgpr_count, s.sgpr_count, s.group_segment_size AS static_lds_size,
  s.private_segment_size AS static_scratch_size, e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id
FROM rocpd_kernel_dispatch k
JOIN rocpd_event e ON (e.id, e.guid) = (k.event_id, k.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (k.pid, k.guid)
JOIN rocpd_info_thread t ON (t.id, t.guid) = (k.tid, k.guid)
JOIN rocpd_info_agent a ON (a.id, a.guid) = (k.agent_id, k.guid)
JOIN rocpd_info_kernel_symbol s ON (s.id, s.guid) = (k.kernel_id, k.guid)
JOIN rocpd_string n ON (n.id, n.guid) = (k.region_name_id, k.guid)
LEFT JOIN rocpd_info_queue q ON (q.id, q.guid) = (k.queue_id, k.guid)
LEFT JOIN rocpd_info_stream st ON (st.id, st.guid) = (k.stream_id, k.guid);

CREATE VIEW pmc_info AS
SELECT i.id, i.guid, i.nid, p.pid, a.absolute_index AS agent_abs_index, i.is_constant, i.is_derived, i.name,
  i.description, i.block, i.expression
FROM rocpd_info_pmc i
JOIN rocpd_info_agent a ON (a.id, a.guid) = (i.agent_id, i.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (i.pid, i.guid);

CREATE VIEW pmc_events AS
SELECT v.id, v.guid, v.pmc_id, v.event_id, c.string AS category, s.display_name AS name, k.nid, p.pid, k.dispatch_id,
  k.start, k.end, k.end - k.start AS duration, i.name AS counter_name, v.value AS counter_value
FROM rocpd_pmc_event v
JOIN rocpd_kernel_dispatch k USING (event_id, guid)
JOIN rocpd_info_pmc i ON (i.id, i.guid) = (v.pmc_id, v.guid)
JOIN rocpd_event e ON (e.id, e.guid) = (v.event_id, v.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
LEFT JOIN rocpd_info_kernel_symbol s ON (s.id, s.guid) = (k.kernel_id, k.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (k.pid, k.guid);

CREATE VIEW counters_collection AS
SELECT min(v.id) AS id, v.guid, k.dispatch_id, k.kernel_id, v.event_id, e.correlation_id, e.stack_id,
  e.parent_stack_id, p.pid, t.tid, k.agent_id, a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
  a.type_index AS agent_type_index, a.type AS agent_type, k.queue_id, k.grid_size_x, k.grid_size_y, k.grid_size_z,
  k.grid_size_x * k.grid_size_y * k.grid_size_z AS grid_size, s.display_name AS kernel_name, n.string AS kernel_region,
  k.workgroup_size_x, k.workgroup_size_y, k.workgroup_size_z,
  k.workgroup_size_x * k.workgroup_size_y * k.workgroup_size_z AS workgroup_size,
  k.group_segment_size AS lds_block_size, k.private_segment_size AS scratch_size, s.arch_vgpr_count AS vgpr_count,
  s.accum_vgpr_count, s.sgpr_count, i.name AS counter_name, i.symbol AS counter_symbol, i.component, i.description,
  i.block, i.expression, i.value_type, i.id AS counter_id, sum(v.value) AS value, k.start, k.end, i.is_constant,
  i.is_derived, k.end - k.start AS duration, c.string AS category, k.nid, e.extdata, s.code_object_id
FROM rocpd_pmc_event v
JOIN rocpd_kernel_dispatch k USING (event_id, guid)
JOIN rocpd_info_pmc i ON (i.id, i.guid) = (v.pmc_id, v.guid)
JOIN rocpd_event e ON (e.id, e.guid) = (v.event_id, v.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (k.pid, k.guid)
JOIN rocpd_info_thread t ON (t.id, t.guid) = (k.tid, k.guid)
JOIN rocpd_info_agent a ON (a.id, a.guid) = (k.agent_id, k.guid)
JOIN rocpd_info_kernel_symbol s ON (s.id, s.guid) = (k.kernel_id, k.guid)
LEFT JOIN rocpd_string n ON (n.id, n.guid) = (k.region_name_id, k.guid)
GROUP BY v.guid, k.dispatch_id, i.name, k.agent_id;

CREATE VIEW events_args AS
SELECT a.event_id, c.string AS category, e.stack_id, e.parent_stack_id, e.correlation_id, a.position AS arg_position,
  a.type AS arg_type, a.name AS arg_name, a.value AS arg_value, e.call_stack, e.line_info, a.extdata
FROM rocpd_arg a
JOIN rocpd_event e ON (e.id, e.guid) = (a.event_id, a.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid);

CREATE VIEW stream_args AS
SELECT a.id AS argument_id, a.event_id, a.position AS arg_position, a.type AS arg_type, a.value AS arg_value,
  st.id AS stream_id, st.nid, p.pid, st.name AS stream_name, st.extdata
FROM rocpd_arg a
JOIN rocpd_info_stream st ON (st.id, st.guid) = (json_extract(a.extdata, '$.stream_id'), a.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (st.pid, st.guid)
WHERE a.name = 'stream';

CREATE VIEW memory_copies AS
SELECT m.id, m.guid, c.string AS category, m.nid, p.pid, t.tid, m.start, m.end, m.end - m.start AS duration,
  n.string AS name, rn.string AS region_name, m.stream_id, m.queue_id, st.name AS stream_name, q.name AS queue_name,
  m.size, dst.name AS dst_device, dst.absolute_index AS dst_agent_abs_index, dst.logical_index AS dst_agent_log_index,
  dst.type_index AS dst_agent_type_index, dst.type AS dst_agent_type, m.dst_address, src.name AS src_device,
  src.absolute_index AS src_agent_abs_index, src.logical_index AS src_agent_log_index,
  src.type_index AS src_agent_type_index, src.type AS src_agent_type, m.src_address, e.stack_id, e.parent_stack_id,
  e.correlation_id AS corr_id
FROM rocpd_memory_copy m
JOIN rocpd_event e ON (e.id, e.guid) = (m.event_id, m.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (m.pid, m.guid)
JOIN rocpd_info_thread t ON (t.id, t.guid) = (m.tid, m.guid)
JOIN rocpd_string n ON (n.id, n.guid) = (m.name_id, m.guid)
LEFT JOIN rocpd_string rn ON (rn.id, rn.guid) = (m.region_name_id, m.guid)
JOIN rocpd_info_agent dst ON (dst.id, dst.guid) = (m.dst_agent_id, m.guid)
JOIN rocpd_info_agent src ON (src.id, src.guid) = (m.src_agent_id, m.guid)
LEFT JOIN rocpd_info_queue q ON (q.id, q.guid) = (m.queue_id, m.guid)
LEFT JOIN rocpd_info_stream st ON (st.id, st.guid) = (m.stream_id, m.guid);

CREATE VIEW memory_allocations AS
SELECT m.id, m.guid, c.string AS category, m.nid, p.pid, t.tid, m.start, m.end, m.end - m.start AS duration, m.type,
  m.level, a.name AS agent_name, a.absolute_index AS agent_abs_index, a.logical_index AS agent_log_index,
  a.type_index AS agent_type_index, a.type AS agent_type, m.address, m.size, m.queue_id, q.name AS queue_name,
  m.stream_id, st.name AS stream_name, e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id
FROM rocpd_memory_allocate m
JOIN rocpd_event e ON (e.id, e.guid) = (m.event_id, m.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (m.pid, m.guid)
JOIN rocpd_info_thread t ON (t.id, t.guid) = (m.tid, m.guid)
LEFT JOIN rocpd_info_agent a ON (a.id, a.guid) = (m.agent_id, m.guid)
LEFT JOIN rocpd_info_queue q ON (q.id, q.guid) = (m.queue_id, m.guid)
LEFT JOIN rocpd_info_stream st ON (st.id, st.guid) = (m.stream_id, m.guid);

CREATE VIEW scratch_memory AS
SELECT m.id, m.guid, m.nid, p.pid, m.type AS operation, a.name AS agent_name, a.absolute_index AS agent_abs_index,
  a.logical_index AS agent_log_index, a.type_index AS agent_type_index, a.type AS agent_type, m.queue_id, t.tid,
  json_extract(m.extdata, '$.flags') AS alloc_flags, m.start, m.end, m.end - m.start AS duration, m.size, m.address,
  e.correlation_id, e.stack_id, e.parent_stack_id, e.correlation_id AS corr_id, c.string AS category,
  e.extdata AS event_extdata
FROM rocpd_memory_allocate m
JOIN rocpd_event e ON (e.id, e.guid) = (m.event_id, m.guid)
LEFT JOIN rocpd_string c ON (c.id, c.guid) = (e.category_id, e.guid)
JOIN rocpd_info_process p ON (p.id, p.guid) = (m.pid, m.guid)
JOIN rocpd_info_thread t ON (t.id, t.guid) = (m.tid, m.guid)
LEFT JOIN rocpd_info_agent a ON (a.id, a.guid) = (m.agent_id, m.guid)
WHERE m.level = 'SCRATCH' ORDER BY m.start;

CREATE VIEW top_kernels AS
SELECT name, count(*) AS total_calls, sum(duration) / 1e3 AS total_duration, sum(duration) / count(*) / 1e3 AS average,
  100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM kernels
GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW top AS
SELECT name, count(*) AS total_calls, sum(duration) / 1e3 AS total_duration, sum(duration) / count(*) / 1e3 AS average,
  100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM (
  SELECT name, duration FROM kernels
  UNION ALL SELECT name, duration FROM memory_copies
  UNION ALL SELECT name, duration FROM regions
)
GROUP BY name ORDER BY total_duration DESC;

CREATE VIEW busy AS
WITH work AS (
  SELECT guid, agent_id, start, "end" FROM rocpd_kernel_dispatch
  UNION ALL SELECT guid, dst_agent_id, start, "end" FROM rocpd_memory_copy
), wall AS (SELECT max("end") - min(start) AS ns FROM work)
SELECT w.agent_id, a.type, sum(w.end - w.start) AS GpuTime, wall.ns AS WallTime,
  total(w.end - w.start) / wall.ns AS Busy
FROM work w, wall
JOIN rocpd_info_agent a ON (a.id, a.guid) = (w.agent_id, w.guid)
GROUP BY w.guid, w.agent_id;
