//! Every function of the runtime's two tables, in the order of their slots, as of step 0x12 of AMD's table.
//!
//! Later releases add slots at the end of AMD's table. Those are not wrapped.

/// Passes the list to the macro `$declare`.
macro_rules! list_functions { ($declare:ident) => { $declare! {
    // CoreApiTable
    hsa_init() -> U32;
    hsa_shut_down() -> U32;
    hsa_system_get_info(attribute: "hsa_system_info_t" U32, value: "void*" OPAQUE) -> U32;
    hsa_system_extension_supported(extension: "uint16_t" U16, version_major: "uint16_t" U16,
        version_minor: "uint16_t" U16, result: "bool*" U8) -> U32;
    hsa_system_get_extension_table(extension: "uint16_t" U16, version_major: "uint16_t" U16,
        version_minor: "uint16_t" U16, table: "void*" OPAQUE) -> U32;
    hsa_iterate_agents(callback: "callback" HANDLE, data: "void*" OPAQUE) -> U32;
    hsa_agent_get_info(agent: "hsa_agent_t" HANDLE, attribute: "hsa_agent_info_t" U32, value: "void*" OPAQUE) -> U32;
    hsa_queue_create(agent: "hsa_agent_t" HANDLE, size: "uint32_t" U32, kind: "hsa_queue_type32_t" U32,
        callback: "callback" HANDLE, data: "void*" OPAQUE, private_segment_size: "uint32_t" U32,
        group_segment_size: "uint32_t" U32, queue: "hsa_queue_t**" OPAQUE) -> U32;
    hsa_soft_queue_create(region: "hsa_region_t" HANDLE, size: "uint32_t" U32, kind: "hsa_queue_type32_t" U32,
        features: "uint32_t" U32, doorbell_signal: "hsa_signal_t" HANDLE, queue: "hsa_queue_t**" OPAQUE) -> U32;
    hsa_queue_destroy(queue: "hsa_queue_t*" OPAQUE) -> U32;
    hsa_queue_inactivate(queue: "hsa_queue_t*" OPAQUE) -> U32;
    hsa_queue_load_read_index_scacquire(queue: "const hsa_queue_t*" OPAQUE) -> U64;
    hsa_queue_load_read_index_relaxed(queue: "const hsa_queue_t*" OPAQUE) -> U64;
    hsa_queue_load_write_index_scacquire(queue: "const hsa_queue_t*" OPAQUE) -> U64;
    hsa_queue_load_write_index_relaxed(queue: "const hsa_queue_t*" OPAQUE) -> U64;
    hsa_queue_store_write_index_relaxed(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> VOID;
    hsa_queue_store_write_index_screlease(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> VOID;
    hsa_queue_cas_write_index_scacq_screl(queue: "const hsa_queue_t*" OPAQUE, expected: "uint64_t" U64,
        value: "uint64_t" U64) -> U64;
    hsa_queue_cas_write_index_scacquire(queue: "const hsa_queue_t*" OPAQUE, expected: "uint64_t" U64,
        value: "uint64_t" U64) -> U64;
    hsa_queue_cas_write_index_relaxed(queue: "const hsa_queue_t*" OPAQUE, expected: "uint64_t" U64,
        value: "uint64_t" U64) -> U64;
    hsa_queue_cas_write_index_screlease(queue: "const hsa_queue_t*" OPAQUE, expected: "uint64_t" U64,
        value: "uint64_t" U64) -> U64;
    hsa_queue_add_write_index_scacq_screl(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> U64;
    hsa_queue_add_write_index_scacquire(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> U64;
    hsa_queue_add_write_index_relaxed(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> U64;
    hsa_queue_add_write_index_screlease(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> U64;
    hsa_queue_store_read_index_relaxed(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> VOID;
    hsa_queue_store_read_index_screlease(queue: "const hsa_queue_t*" OPAQUE, value: "uint64_t" U64) -> VOID;
    hsa_agent_iterate_regions(agent: "hsa_agent_t" HANDLE, callback: "callback" HANDLE, data: "void*" OPAQUE) -> U32;
    hsa_region_get_info(region: "hsa_region_t" HANDLE, attribute: "hsa_region_info_t" U32,
        value: "void*" OPAQUE) -> U32;
    hsa_agent_get_exception_policies(agent: "hsa_agent_t" HANDLE, profile: "hsa_profile_t" U32,
        mask: "uint16_t*" U16) -> U32;
    hsa_agent_extension_supported(extension: "uint16_t" U16, agent: "hsa_agent_t" HANDLE, version_major: "uint16_t" U16,
        version_minor: "uint16_t" U16, result: "bool*" U8) -> U32;
    hsa_memory_register(ptr: "void*" OPAQUE, size: "size_t" U64) -> U32;
    hsa_memory_deregister(ptr: "void*" OPAQUE, size: "size_t" U64) -> U32;
    hsa_memory_allocate(region: "hsa_region_t" HANDLE, size: "size_t" U64, ptr: "void**" OPAQUE) -> U32;
    hsa_memory_free(ptr: "void*" OPAQUE) -> U32;
    hsa_memory_copy(dst: "void*" OPAQUE, src: "const void*" OPAQUE, size: "size_t" U64) -> U32;
    hsa_memory_assign_agent(ptr: "void*" OPAQUE, agent: "hsa_agent_t" HANDLE,
        access: "hsa_access_permission_t" U32) -> U32;
    hsa_signal_create(initial_value: "hsa_signal_value_t" I64, num_consumers: "uint32_t" U32,
        consumers: "const hsa_agent_t*" HANDLE, signal: "hsa_signal_t*" HANDLE) -> U32;
    hsa_signal_destroy(signal: "hsa_signal_t" HANDLE) -> U32;
    hsa_signal_load_relaxed(signal: "hsa_signal_t" HANDLE) -> I64;
    hsa_signal_load_scacquire(signal: "hsa_signal_t" HANDLE) -> I64;
    hsa_signal_store_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_store_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_wait_relaxed(signal: "hsa_signal_t" HANDLE, condition: "hsa_signal_condition_t" U32,
        compare_value: "hsa_signal_value_t" I64, timeout_hint: "uint64_t" U64,
        wait_state_hint: "hsa_wait_state_t" U32) -> I64;
    hsa_signal_wait_scacquire(signal: "hsa_signal_t" HANDLE, condition: "hsa_signal_condition_t" U32,
        compare_value: "hsa_signal_value_t" I64, timeout_hint: "uint64_t" U64,
        wait_state_hint: "hsa_wait_state_t" U32) -> I64;
    hsa_signal_and_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_and_scacquire(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_and_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_and_scacq_screl(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_or_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_or_scacquire(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_or_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_or_scacq_screl(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_xor_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_xor_scacquire(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_xor_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_xor_scacq_screl(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_exchange_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> I64;
    hsa_signal_exchange_scacquire(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> I64;
    hsa_signal_exchange_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> I64;
    hsa_signal_exchange_scacq_screl(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> I64;
    hsa_signal_add_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_add_scacquire(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_add_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_add_scacq_screl(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_subtract_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_subtract_scacquire(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_subtract_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_subtract_scacq_screl(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_cas_relaxed(signal: "hsa_signal_t" HANDLE, expected: "hsa_signal_value_t" I64,
        value: "hsa_signal_value_t" I64) -> I64;
    hsa_signal_cas_scacquire(signal: "hsa_signal_t" HANDLE, expected: "hsa_signal_value_t" I64,
        value: "hsa_signal_value_t" I64) -> I64;
    hsa_signal_cas_screlease(signal: "hsa_signal_t" HANDLE, expected: "hsa_signal_value_t" I64,
        value: "hsa_signal_value_t" I64) -> I64;
    hsa_signal_cas_scacq_screl(signal: "hsa_signal_t" HANDLE, expected: "hsa_signal_value_t" I64,
        value: "hsa_signal_value_t" I64) -> I64;
    hsa_isa_from_name(name: "const char*" CHARS, isa: "hsa_isa_t*" HANDLE) -> U32;
    hsa_isa_get_info(isa: "hsa_isa_t" HANDLE, attribute: "hsa_isa_info_t" U32, index: "uint32_t" U32,
        value: "void*" OPAQUE) -> U32;
    hsa_isa_compatible(code_object_isa: "hsa_isa_t" HANDLE, agent_isa: "hsa_isa_t" HANDLE, result: "bool*" U8) -> U32;
    hsa_code_object_serialize(code_object: "hsa_code_object_t" HANDLE, alloc_callback: "callback" HANDLE,
        callback_data: "hsa_callback_data_t" HANDLE, options: "const char*" CHARS,
        serialized_code_object: "void**" OPAQUE, serialized_code_object_size: "size_t*" U64) -> U32;
    hsa_code_object_deserialize(serialized_code_object: "void*" OPAQUE, serialized_code_object_size: "size_t" U64,
        options: "const char*" CHARS, code_object: "hsa_code_object_t*" HANDLE) -> U32;
    hsa_code_object_destroy(code_object: "hsa_code_object_t" HANDLE) -> U32;
    hsa_code_object_get_info(code_object: "hsa_code_object_t" HANDLE, attribute: "hsa_code_object_info_t" U32,
        value: "void*" OPAQUE) -> U32;
    hsa_code_object_get_symbol(code_object: "hsa_code_object_t" HANDLE, symbol_name: "const char*" CHARS,
        symbol: "hsa_code_symbol_t*" HANDLE) -> U32;
    hsa_code_symbol_get_info(code_symbol: "hsa_code_symbol_t" HANDLE, attribute: "hsa_code_symbol_info_t" U32,
        value: "void*" OPAQUE) -> U32;
    hsa_code_object_iterate_symbols(code_object: "hsa_code_object_t" HANDLE, callback: "callback" HANDLE,
        data: "void*" OPAQUE) -> U32;
    hsa_executable_create(profile: "hsa_profile_t" U32, executable_state: "hsa_executable_state_t" U32,
        options: "const char*" CHARS, executable: "hsa_executable_t*" HANDLE) -> U32;
    hsa_executable_destroy(executable: "hsa_executable_t" HANDLE) -> U32;
    hsa_executable_load_code_object(executable: "hsa_executable_t" HANDLE, agent: "hsa_agent_t" HANDLE,
        code_object: "hsa_code_object_t" HANDLE, options: "const char*" CHARS) -> U32;
    hsa_executable_freeze(executable: "hsa_executable_t" HANDLE, options: "const char*" CHARS) -> U32;
    hsa_executable_get_info(executable: "hsa_executable_t" HANDLE, attribute: "hsa_executable_info_t" U32,
        value: "void*" OPAQUE) -> U32;
    hsa_executable_global_variable_define(executable: "hsa_executable_t" HANDLE, variable_name: "const char*" CHARS,
        address: "void*" OPAQUE) -> U32;
    hsa_executable_agent_global_variable_define(executable: "hsa_executable_t" HANDLE, agent: "hsa_agent_t" HANDLE,
        variable_name: "const char*" CHARS, address: "void*" OPAQUE) -> U32;
    hsa_executable_readonly_variable_define(executable: "hsa_executable_t" HANDLE, agent: "hsa_agent_t" HANDLE,
        variable_name: "const char*" CHARS, address: "void*" OPAQUE) -> U32;
    hsa_executable_validate(executable: "hsa_executable_t" HANDLE, result: "uint32_t*" U32) -> U32;
    hsa_executable_get_symbol(executable: "hsa_executable_t" HANDLE, module_name: "const char*" CHARS,
        symbol_name: "const char*" CHARS, agent: "hsa_agent_t" HANDLE, call_convention: "int32_t" I32,
        symbol: "hsa_executable_symbol_t*" HANDLE) -> U32;
    hsa_executable_symbol_get_info(executable_symbol: "hsa_executable_symbol_t" HANDLE,
        attribute: "hsa_executable_symbol_info_t" U32, value: "void*" OPAQUE) -> U32;
    hsa_executable_iterate_symbols(executable: "hsa_executable_t" HANDLE, callback: "callback" HANDLE,
        data: "void*" OPAQUE) -> U32;
    hsa_status_string(status: "hsa_status_t" U32, status_string: "const char**" CHARS) -> U32;
    hsa_extension_get_name(extension: "uint16_t" U16, name: "const char**" CHARS) -> U32;
    hsa_system_major_extension_supported(extension: "uint16_t" U16, version_major: "uint16_t" U16,
        version_minor: "uint16_t*" U16, result: "bool*" U8) -> U32;
    hsa_system_get_major_extension_table(extension: "uint16_t" U16, version_major: "uint16_t" U16,
        table_length: "size_t" U64, table: "void*" OPAQUE) -> U32;
    hsa_agent_major_extension_supported(extension: "uint16_t" U16, agent: "hsa_agent_t" HANDLE,
        version_major: "uint16_t" U16, version_minor: "uint16_t*" U16, result: "bool*" U8) -> U32;
    hsa_cache_get_info(cache: "hsa_cache_t" HANDLE, attribute: "hsa_cache_info_t" U32, value: "void*" OPAQUE) -> U32;
    hsa_agent_iterate_caches(agent: "hsa_agent_t" HANDLE, callback: "callback" HANDLE, data: "void*" OPAQUE) -> U32;
    hsa_signal_silent_store_relaxed(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_silent_store_screlease(signal: "hsa_signal_t" HANDLE, value: "hsa_signal_value_t" I64) -> VOID;
    hsa_signal_group_create(num_signals: "uint32_t" U32, signals: "const hsa_signal_t*" HANDLE,
        num_consumers: "uint32_t" U32, consumers: "const hsa_agent_t*" HANDLE,
        signal_group: "hsa_signal_group_t*" HANDLE) -> U32;
    hsa_signal_group_destroy(signal_group: "hsa_signal_group_t" HANDLE) -> U32;
    hsa_signal_group_wait_any_scacquire(signal_group: "hsa_signal_group_t" HANDLE,
        conditions: "const hsa_signal_condition_t*" U32, compare_values: "const hsa_signal_value_t*" I64,
        wait_state_hint: "hsa_wait_state_t" U32, signal: "hsa_signal_t*" HANDLE,
        value: "hsa_signal_value_t*" I64) -> U32;
    hsa_signal_group_wait_any_relaxed(signal_group: "hsa_signal_group_t" HANDLE,
        conditions: "const hsa_signal_condition_t*" U32, compare_values: "const hsa_signal_value_t*" I64,
        wait_state_hint: "hsa_wait_state_t" U32, signal: "hsa_signal_t*" HANDLE,
        value: "hsa_signal_value_t*" I64) -> U32;
    hsa_agent_iterate_isas(agent: "hsa_agent_t" HANDLE, callback: "callback" HANDLE, data: "void*" OPAQUE) -> U32;
    hsa_isa_get_info_alt(isa: "hsa_isa_t" HANDLE, attribute: "hsa_isa_info_t" U32, value: "void*" OPAQUE) -> U32;
    hsa_isa_get_exception_policies(isa: "hsa_isa_t" HANDLE, profile: "hsa_profile_t" U32, mask: "uint16_t*" U16) -> U32;
    hsa_isa_get_round_method(isa: "hsa_isa_t" HANDLE, fp_type: "hsa_fp_type_t" U32, flush_mode: "hsa_flush_mode_t" U32,
        round_method: "hsa_round_method_t*" U32) -> U32;
    hsa_wavefront_get_info(wavefront: "hsa_wavefront_t" HANDLE, attribute: "hsa_wavefront_info_t" U32,
        value: "void*" OPAQUE) -> U32;
    hsa_isa_iterate_wavefronts(isa: "hsa_isa_t" HANDLE, callback: "callback" HANDLE, data: "void*" OPAQUE) -> U32;
    hsa_code_object_get_symbol_from_name(code_object: "hsa_code_object_t" HANDLE, module_name: "const char*" CHARS,
        symbol_name: "const char*" CHARS, symbol: "hsa_code_symbol_t*" HANDLE) -> U32;
    hsa_code_object_reader_create_from_file(file: "hsa_file_t" I32,
        code_object_reader: "hsa_code_object_reader_t*" HANDLE) -> U32;
    hsa_code_object_reader_create_from_memory(code_object: "const void*" OPAQUE, size: "size_t" U64,
        code_object_reader: "hsa_code_object_reader_t*" HANDLE) -> U32;
    hsa_code_object_reader_destroy(code_object_reader: "hsa_code_object_reader_t" HANDLE) -> U32;
    hsa_executable_create_alt(profile: "hsa_profile_t" U32,
        default_float_rounding_mode: "hsa_default_float_rounding_mode_t" U32, options: "const char*" CHARS,
        executable: "hsa_executable_t*" HANDLE) -> U32;
    hsa_executable_load_program_code_object(executable: "hsa_executable_t" HANDLE,
        code_object_reader: "hsa_code_object_reader_t" HANDLE, options: "const char*" CHARS,
        loaded_code_object: "hsa_loaded_code_object_t*" HANDLE) -> U32;
    hsa_executable_load_agent_code_object(executable: "hsa_executable_t" HANDLE, agent: "hsa_agent_t" HANDLE,
        code_object_reader: "hsa_code_object_reader_t" HANDLE, options: "const char*" CHARS,
        loaded_code_object: "hsa_loaded_code_object_t*" HANDLE) -> U32;
    hsa_executable_validate_alt(executable: "hsa_executable_t" HANDLE, options: "const char*" CHARS,
        result: "uint32_t*" U32) -> U32;
    hsa_executable_get_symbol_by_name(executable: "hsa_executable_t" HANDLE, symbol_name: "const char*" CHARS,
        agent: "const hsa_agent_t*" HANDLE, symbol: "hsa_executable_symbol_t*" HANDLE) -> U32;
    hsa_executable_iterate_agent_symbols(executable: "hsa_executable_t" HANDLE, agent: "hsa_agent_t" HANDLE,
        callback: "callback" HANDLE, data: "void*" OPAQUE) -> U32;
    hsa_executable_iterate_program_symbols(executable: "hsa_executable_t" HANDLE, callback: "callback" HANDLE,
        data: "void*" OPAQUE) -> U32;
    // AmdExtTable
    hsa_amd_coherency_get_type(agent: "hsa_agent_t" HANDLE, kind: "hsa_amd_coherency_type_t*" U32) -> U32;
    hsa_amd_coherency_set_type(agent: "hsa_agent_t" HANDLE, kind: "hsa_amd_coherency_type_t" U32) -> U32;
    hsa_amd_profiling_set_profiler_enabled(queue: "hsa_queue_t*" OPAQUE, enable: "int" I32) -> U32;
    hsa_amd_profiling_async_copy_enable(enable: "bool" U8) -> U32;
    hsa_amd_profiling_get_dispatch_time(agent: "hsa_agent_t" HANDLE, signal: "hsa_signal_t" HANDLE,
        time: "hsa_amd_profiling_dispatch_time_t*" OPAQUE) -> U32;
    hsa_amd_profiling_get_async_copy_time(signal: "hsa_signal_t" HANDLE,
        time: "hsa_amd_profiling_async_copy_time_t*" OPAQUE) -> U32;
    hsa_amd_profiling_convert_tick_to_system_domain(agent: "hsa_agent_t" HANDLE, agent_tick: "uint64_t" U64,
        system_tick: "uint64_t*" U64) -> U32;
    hsa_amd_signal_async_handler(signal: "hsa_signal_t" HANDLE, cond: "hsa_signal_condition_t" U32,
        value: "hsa_signal_value_t" I64, handler: "hsa_amd_signal_handler" HANDLE, arg: "void*" OPAQUE) -> U32;
    hsa_amd_async_function(callback: "callback" HANDLE, arg: "void*" OPAQUE) -> U32;
    hsa_amd_signal_wait_any(signal_count: "uint32_t" U32, signals: "hsa_signal_t*" HANDLE,
        conds: "hsa_signal_condition_t*" U32, values: "hsa_signal_value_t*" I64, timeout_hint: "uint64_t" U64,
        wait_hint: "hsa_wait_state_t" U32, satisfying_value: "hsa_signal_value_t*" I64) -> U32;
    hsa_amd_queue_cu_set_mask(queue: "const hsa_queue_t*" OPAQUE, num_cu_mask_count: "uint32_t" U32,
        cu_mask: "const uint32_t*" U32) -> U32;
    hsa_amd_memory_pool_get_info(memory_pool: "hsa_amd_memory_pool_t" HANDLE,
        attribute: "hsa_amd_memory_pool_info_t" U32, value: "void*" OPAQUE) -> U32;
    hsa_amd_agent_iterate_memory_pools(agent: "hsa_agent_t" HANDLE, callback: "callback" HANDLE,
        data: "void*" OPAQUE) -> U32;
    hsa_amd_memory_pool_allocate(memory_pool: "hsa_amd_memory_pool_t" HANDLE, size: "size_t" U64, flags: "uint32_t" U32,
        ptr: "void**" OPAQUE) -> U32;
    hsa_amd_memory_pool_free(ptr: "void*" OPAQUE) -> U32;
    hsa_amd_memory_async_copy(dst: "void*" OPAQUE, dst_agent: "hsa_agent_t" HANDLE, src: "const void*" OPAQUE,
        src_agent: "hsa_agent_t" HANDLE, size: "size_t" U64, num_dep_signals: "uint32_t" U32,
        dep_signals: "const hsa_signal_t*" HANDLE, completion_signal: "hsa_signal_t" HANDLE) -> U32;
    hsa_amd_memory_async_copy_on_engine(dst: "void*" OPAQUE, dst_agent: "hsa_agent_t" HANDLE, src: "const void*" OPAQUE,
        src_agent: "hsa_agent_t" HANDLE, size: "size_t" U64, num_dep_signals: "uint32_t" U32,
        dep_signals: "const hsa_signal_t*" HANDLE, completion_signal: "hsa_signal_t" HANDLE,
        engine_id: "hsa_amd_sdma_engine_id_t" U32, force_copy_on_sdma: "bool" U8) -> U32;
    hsa_amd_memory_copy_engine_status(dst_agent: "hsa_agent_t" HANDLE, src_agent: "hsa_agent_t" HANDLE,
        engine_ids_mask: "uint32_t*" U32) -> U32;
    hsa_amd_agent_memory_pool_get_info(agent: "hsa_agent_t" HANDLE, memory_pool: "hsa_amd_memory_pool_t" HANDLE,
        attribute: "hsa_amd_agent_memory_pool_info_t" U32, value: "void*" OPAQUE) -> U32;
    hsa_amd_agents_allow_access(num_agents: "uint32_t" U32, agents: "const hsa_agent_t*" HANDLE,
        flags: "const uint32_t*" U32, ptr: "const void*" OPAQUE) -> U32;
    hsa_amd_memory_pool_can_migrate(src_memory_pool: "hsa_amd_memory_pool_t" HANDLE,
        dst_memory_pool: "hsa_amd_memory_pool_t" HANDLE, result: "bool*" U8) -> U32;
    hsa_amd_memory_migrate(ptr: "const void*" OPAQUE, memory_pool: "hsa_amd_memory_pool_t" HANDLE,
        flags: "uint32_t" U32) -> U32;
    hsa_amd_memory_lock(host_ptr: "void*" OPAQUE, size: "size_t" U64, agents: "hsa_agent_t*" HANDLE,
        num_agent: "int" I32, agent_ptr: "void**" OPAQUE) -> U32;
    hsa_amd_memory_unlock(host_ptr: "void*" OPAQUE) -> U32;
    hsa_amd_memory_fill(ptr: "void*" OPAQUE, value: "uint32_t" U32, count: "size_t" U64) -> U32;
    hsa_amd_interop_map_buffer(num_agents: "uint32_t" U32, agents: "hsa_agent_t*" HANDLE, interop_handle: "int" I32,
        flags: "uint32_t" U32, size: "size_t*" U64, ptr: "void**" OPAQUE, metadata_size: "size_t*" U64,
        metadata: "const void**" OPAQUE) -> U32;
    hsa_amd_interop_unmap_buffer(ptr: "void*" OPAQUE) -> U32;
    hsa_amd_image_create(agent: "hsa_agent_t" HANDLE, image_descriptor: "const hsa_ext_image_descriptor_t*" OPAQUE,
        image_layout: "const hsa_amd_image_descriptor_t*" OPAQUE, image_data: "const void*" OPAQUE,
        access_permission: "hsa_access_permission_t" U32, image: "hsa_ext_image_t*" HANDLE) -> U32;
    hsa_amd_pointer_info(ptr: "const void*" OPAQUE, info: "hsa_amd_pointer_info_t*" OPAQUE, alloc: "callback" HANDLE,
        num_agents_accessible: "uint32_t*" U32, accessible: "hsa_agent_t**" HANDLE) -> U32;
    hsa_amd_pointer_info_set_userdata(ptr: "const void*" OPAQUE, userdata: "void*" OPAQUE) -> U32;
    hsa_amd_ipc_memory_create(ptr: "void*" OPAQUE, len: "size_t" U64, handle: "hsa_amd_ipc_memory_t*" OPAQUE) -> U32;
    hsa_amd_ipc_memory_attach(handle: "const hsa_amd_ipc_memory_t*" OPAQUE, len: "size_t" U64,
        num_agents: "uint32_t" U32, mapping_agents: "const hsa_agent_t*" HANDLE, mapped_ptr: "void**" OPAQUE) -> U32;
    hsa_amd_ipc_memory_detach(mapped_ptr: "void*" OPAQUE) -> U32;
    hsa_amd_signal_create(initial_value: "hsa_signal_value_t" I64, num_consumers: "uint32_t" U32,
        consumers: "const hsa_agent_t*" HANDLE, attributes: "uint64_t" U64, signal: "hsa_signal_t*" HANDLE) -> U32;
    hsa_amd_ipc_signal_create(signal: "hsa_signal_t" HANDLE, handle: "hsa_amd_ipc_signal_t*" OPAQUE) -> U32;
    hsa_amd_ipc_signal_attach(handle: "const hsa_amd_ipc_signal_t*" OPAQUE, signal: "hsa_signal_t*" HANDLE) -> U32;
    hsa_amd_register_system_event_handler(callback: "hsa_amd_system_event_callback_t" HANDLE,
        data: "void*" OPAQUE) -> U32;
    hsa_amd_queue_intercept_create(agent_handle: "hsa_agent_t" HANDLE, size: "uint32_t" U32,
        kind: "hsa_queue_type32_t" U32, callback: "callback" HANDLE, data: "void*" OPAQUE,
        private_segment_size: "uint32_t" U32, group_segment_size: "uint32_t" U32, queue: "hsa_queue_t**" OPAQUE) -> U32;
    hsa_amd_queue_intercept_register(queue: "hsa_queue_t*" OPAQUE, callback: "hsa_amd_queue_intercept_handler" HANDLE,
        user_data: "void*" OPAQUE) -> U32;
    hsa_amd_queue_set_priority(queue: "hsa_queue_t*" OPAQUE, priority: "hsa_amd_queue_priority_t" U32) -> U32;
    hsa_amd_memory_async_copy_rect(dst: "const hsa_pitched_ptr_t*" OPAQUE, dst_offset: "const hsa_dim3_t*" OPAQUE,
        src: "const hsa_pitched_ptr_t*" OPAQUE, src_offset: "const hsa_dim3_t*" OPAQUE,
        range: "const hsa_dim3_t*" OPAQUE, copy_agent: "hsa_agent_t" HANDLE, dir: "hsa_amd_copy_direction_t" U32,
        num_dep_signals: "uint32_t" U32, dep_signals: "const hsa_signal_t*" HANDLE,
        completion_signal: "hsa_signal_t" HANDLE) -> U32;
    hsa_amd_runtime_queue_create_register(callback: "hsa_amd_runtime_queue_notifier" HANDLE,
        user_data: "void*" OPAQUE) -> U32;
    hsa_amd_memory_lock_to_pool(host_ptr: "void*" OPAQUE, size: "size_t" U64, agents: "hsa_agent_t*" HANDLE,
        num_agent: "int" I32, pool: "hsa_amd_memory_pool_t" HANDLE, flags: "uint32_t" U32,
        agent_ptr: "void**" OPAQUE) -> U32;
    hsa_amd_register_deallocation_callback(ptr: "void*" OPAQUE, callback: "hsa_amd_deallocation_callback_t" HANDLE,
        user_data: "void*" OPAQUE) -> U32;
    hsa_amd_deregister_deallocation_callback(ptr: "void*" OPAQUE,
        callback: "hsa_amd_deallocation_callback_t" HANDLE) -> U32;
    hsa_amd_signal_value_pointer(signal: "hsa_signal_t" HANDLE, value_ptr: "volatile hsa_signal_value_t**" I64) -> U32;
    hsa_amd_svm_attributes_set(ptr: "void*" OPAQUE, size: "size_t" U64,
        attribute_list: "hsa_amd_svm_attribute_pair_t*" OPAQUE, attribute_count: "size_t" U64) -> U32;
    hsa_amd_svm_attributes_get(ptr: "void*" OPAQUE, size: "size_t" U64,
        attribute_list: "hsa_amd_svm_attribute_pair_t*" OPAQUE, attribute_count: "size_t" U64) -> U32;
    hsa_amd_svm_prefetch_async(ptr: "void*" OPAQUE, size: "size_t" U64, agent: "hsa_agent_t" HANDLE,
        num_dep_signals: "uint32_t" U32, dep_signals: "const hsa_signal_t*" HANDLE,
        completion_signal: "hsa_signal_t" HANDLE) -> U32;
    hsa_amd_spm_acquire(preferred_agent: "hsa_agent_t" HANDLE) -> U32;
    hsa_amd_spm_release(preferred_agent: "hsa_agent_t" HANDLE) -> U32;
    hsa_amd_spm_set_dest_buffer(preferred_agent: "hsa_agent_t" HANDLE, size_in_bytes: "size_t" U64,
        timeout: "uint32_t*" U32, size_copied: "uint32_t*" U32, dest: "void*" OPAQUE, is_data_loss: "bool*" U8) -> U32;
    hsa_amd_queue_cu_get_mask(queue: "const hsa_queue_t*" OPAQUE, num_cu_mask_count: "uint32_t" U32,
        cu_mask: "uint32_t*" U32) -> U32;
    hsa_amd_portable_export_dmabuf(ptr: "const void*" OPAQUE, size: "size_t" U64, dmabuf: "int*" I32,
        offset: "uint64_t*" U64) -> U32;
    hsa_amd_portable_close_dmabuf(dmabuf: "int" I32) -> U32;
    hsa_amd_vmem_address_reserve(va: "void**" OPAQUE, size: "size_t" U64, address: "uint64_t" U64,
        flags: "uint64_t" U64) -> U32;
    hsa_amd_vmem_address_free(va: "void*" OPAQUE, size: "size_t" U64) -> U32;
    hsa_amd_vmem_handle_create(pool: "hsa_amd_memory_pool_t" HANDLE, size: "size_t" U64,
        kind: "hsa_amd_memory_type_t" U32, flags: "uint64_t" U64,
        memory_handle: "hsa_amd_vmem_alloc_handle_t*" HANDLE) -> U32;
    hsa_amd_vmem_handle_release(memory_handle: "hsa_amd_vmem_alloc_handle_t" HANDLE) -> U32;
    hsa_amd_vmem_map(va: "void*" OPAQUE, size: "size_t" U64, in_offset: "size_t" U64,
        memory_handle: "hsa_amd_vmem_alloc_handle_t" HANDLE, flags: "uint64_t" U64) -> U32;
    hsa_amd_vmem_unmap(va: "void*" OPAQUE, size: "size_t" U64) -> U32;
    hsa_amd_vmem_set_access(va: "void*" OPAQUE, size: "size_t" U64, desc: "const hsa_amd_memory_access_desc_t*" OPAQUE,
        desc_cnt: "size_t" U64) -> U32;
    hsa_amd_vmem_get_access(va: "void*" OPAQUE, perms: "hsa_access_permission_t*" U32,
        agent_handle: "hsa_agent_t" HANDLE) -> U32;
    hsa_amd_vmem_export_shareable_handle(dmabuf_fd: "int*" I32, handle: "hsa_amd_vmem_alloc_handle_t" HANDLE,
        flags: "uint64_t" U64) -> U32;
    hsa_amd_vmem_import_shareable_handle(dmabuf_fd: "int" I32, handle: "hsa_amd_vmem_alloc_handle_t*" HANDLE) -> U32;
    hsa_amd_vmem_retain_alloc_handle(memory_handle: "hsa_amd_vmem_alloc_handle_t*" HANDLE, addr: "void*" OPAQUE) -> U32;
    hsa_amd_vmem_get_alloc_properties_from_handle(memory_handle: "hsa_amd_vmem_alloc_handle_t" HANDLE,
        pool: "hsa_amd_memory_pool_t*" HANDLE, kind: "hsa_amd_memory_type_t*" U32) -> U32;
    hsa_amd_agent_set_async_scratch_limit(agent: "hsa_agent_t" HANDLE, threshold: "size_t" U64) -> U32;
    hsa_amd_queue_get_info(queue: "hsa_queue_t*" OPAQUE, attribute: "hsa_queue_info_attribute_t" U32,
        value: "void*" OPAQUE) -> U32;
    hsa_amd_vmem_address_reserve_align(va: "void**" OPAQUE, size: "size_t" U64, address: "uint64_t" U64,
        alignment: "uint64_t" U64, flags: "uint64_t" U64) -> U32;
    hsa_amd_enable_logging(flags: "uint8_t*" U8, file: "void*" OPAQUE) -> U32;
    // After ROCm 6.3
    hsa_amd_signal_wait_all(signal_count: "uint32_t" U32, signals: "hsa_signal_t*" HANDLE,
        conds: "hsa_signal_condition_t*" U32, values: "hsa_signal_value_t*" I64, timeout_hint: "uint64_t" U64,
        wait_hint: "hsa_wait_state_t" U32, satisfying_values: "hsa_signal_value_t*" I64) -> U32;
    hsa_amd_memory_get_preferred_copy_engine(dst_agent: "hsa_agent_t" HANDLE, src_agent: "hsa_agent_t" HANDLE,
        recommended_ids_mask: "uint32_t*" U32) -> U32;
    hsa_amd_portable_export_dmabuf_v2(ptr: "const void*" OPAQUE, size: "size_t" U64, dmabuf: "int*" I32,
        offset: "uint64_t*" U64, flags: "uint64_t" U64) -> U32;
    hsa_amd_ais_file_write(handle: "hsa_amd_ais_file_handle_t" HANDLE, device_ptr: "void*" OPAQUE,
        size: "uint64_t" U64,
        file_offset: "int64_t" I64, size_copied: "uint64_t*" U64, status: "int32_t*" I32) -> U32;
    hsa_amd_ais_file_read(handle: "hsa_amd_ais_file_handle_t" HANDLE, device_ptr: "void*" OPAQUE,
        size: "uint64_t" U64,
        file_offset: "int64_t" I64, size_copied: "uint64_t*" U64, status: "int32_t*" I32) -> U32;
    hsa_amd_counted_queue_acquire(agent: "hsa_agent_t" HANDLE, kind: "hsa_queue_type_t" U32,
        priority: "hsa_amd_queue_priority_t" U32, callback: "callback" HANDLE, data: "void*" OPAQUE,
        flags: "uint64_t" U64, queue: "hsa_queue_t**" OPAQUE) -> U32;
    hsa_amd_counted_queue_release(queue: "hsa_queue_t*" OPAQUE) -> U32;
    hsa_amd_memory_async_batch_copy(copy_ops: "const hsa_amd_memory_copy_op_t*" OPAQUE, num_copy_ops: "uint32_t" U32,
        num_dep_signals: "uint32_t" U32, dep_signals: "const hsa_signal_t*" HANDLE) -> U32;
    hsa_amd_agent_preload(agent: "hsa_agent_t" HANDLE, flags: "uint64_t" U64) -> U32;
    hsa_amd_svm_discard_batch_async(ptrs: "void**" OPAQUE, sizes: "size_t*" U64, count: "uint32_t" U32,
        num_dep_signals: "uint32_t" U32, dep_signals: "const hsa_signal_t*" HANDLE,
        completion_signal: "hsa_signal_t" HANDLE) -> U32;
    hsa_amd_signal_get_event_id(signal: "hsa_signal_t" HANDLE, event_id: "uint32_t*" U32) -> U32;
    hsa_amd_external_semaphore_handle_open(agent: "hsa_agent_t" HANDLE,
        desc: "const hsa_amd_external_semaphore_handle_descriptor_t*" OPAQUE,
        out_sem: "hsa_amd_external_semaphore_t*" HANDLE) -> U32;
    hsa_amd_external_semaphore_handle_close(sem: "hsa_amd_external_semaphore_t" HANDLE) -> U32;
    hsa_amd_vmem_export_fabric_handle(fabric_handle: "hsa_fabric_handle_t*" OPAQUE,
        handle: "hsa_amd_vmem_alloc_handle_t" HANDLE, flags: "uint64_t" U64) -> U32;
    // The fabric handle is 16 bytes, which take two registers.
    hsa_amd_vmem_import_fabric_handle(fabric_handle_low: "uint64_t" HANDLE, fabric_handle_high: "uint64_t" HANDLE,
        handle: "hsa_amd_vmem_alloc_handle_t*" HANDLE) -> U32;
    hsa_amd_queue_create(agent: "hsa_agent_t" HANDLE, descs: "hsa_amd_queue_create_desc_t*" OPAQUE,
        num_descs: "uint32_t" U32) -> U32;
    hsa_amd_queue_signal_external_semaphore(queue: "hsa_queue_t*" OPAQUE, sem: "hsa_amd_external_semaphore_t" HANDLE,
        value: "uint64_t" U64) -> U32;
    hsa_amd_queue_wait_external_semaphore(queue: "hsa_queue_t*" OPAQUE, sem: "hsa_amd_external_semaphore_t" HANDLE,
        value: "uint64_t" U64) -> U32;
    hsa_amd_image_create_v2(agent: "hsa_agent_t" HANDLE,
        image_descriptor: "const hsa_ext_image_descriptor_v2_t*" OPAQUE,
        image_layout: "const hsa_amd_image_descriptor_t*" OPAQUE, image_data: "const void*" OPAQUE,
        access_permission: "hsa_access_permission_t" U32, image: "hsa_ext_image_t*" HANDLE) -> U32;
    hsa_amd_interop_map_buffer_with_size(num_agents: "uint32_t" U32, agents: "hsa_agent_t*" HANDLE,
        interop_handle: "hsa_handle_t" I32, flags: "uint32_t" U32, size_hint: "size_t" U64, size: "size_t*" U64,
        ptr: "void**" OPAQUE, metadata_size: "size_t*" U64, metadata: "const void**" OPAQUE) -> U32;
}}}
pub(super) use list_functions;
