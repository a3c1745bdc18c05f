//! The identifier types.

integers! {
    /// The driver's id for a GPU or a partition of one, as in its events and in sysfs's `gpu_id`.
    #[doc(alias = "gpuid")]
    GpuId(u32) = "{}";
    /// The index of a CPU or GPU in the driver's topology. AMD's tools call it the agent number.
    NodeId(u32) = "{}";
    /// A process. In the driver's events it is usually the host's pid, which differs from its pid in a container.
    Pid(u32) = "{}";
    /// A thread.
    Tid(u32) = "{}";
    /// Correlates a call or range with the records that it caused. Unique within a process, and counted from 1.
    CorrelationId(u64) = "{}";
    /// One launch of a kernel. Unique within a process, and counted from 1.
    DispatchId(u64) = "{}";
    /// A kernel that a process has loaded.
    KernelId(u32) = "{}";
    /// A queue that a process submits kernels to.
    QueueId(u32) = "{}";
    /// The text of a user's range or mark.
    LabelId(u32) = "{}";
    /// Data of variable length, such as a code object, that is stored beside the records. Unique within a recording.
    BlobId(u64) = "{}";
    /// A counter or metric, by its index in a catalogue.
    CounterId(u32) = "{}";
}
