// SPDX-License-Identifier: MIT OR Apache-2.0
// Replaces the headers of the GPU driver with only the declarations that Linux's kfd_smi_events.c uses.
#ifndef RIG_DRIVER_H
#define RIG_DRIVER_H

#include <linux/fs.h>
#include <linux/kfifo.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/version.h>

// Linux 6.1 has no partitions, and names this structure `kfd_dev`.
#define kfd_dev kfd_node

// Linux 7.3 identifies a process by its task instead of its pid, and reports migration errors and process events.
#define HAS_LINUX_7_3_API (LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0))

struct amdgpu_task_info {
#if HAS_LINUX_7_3_API
	struct {
		pid_t pid;
		char comm[TASK_COMM_LEN];
	} task;
#else
	pid_t pid, tgid;
	char task_name[TASK_COMM_LEN];
#endif
};

struct amdgpu_vm {
	struct amdgpu_task_info task_info;
};

struct amdgpu_device {
	u64 throttle_count;
	// The address space of the task that raised the latest event.
	struct amdgpu_vm vm;
};

struct kfd_node {
	u32 id, reset_seq_num;
	struct amdgpu_device *adev;
	spinlock_t smi_lock;
	struct list_head smi_clients;
};

struct kfd_process_device {
	struct kfd_node *dev;
	void *drm_priv;
};

struct kfd_process {
	struct task_struct *lead_thread;
	int n_pdds;
	struct kfd_process_device **pdds;
};

struct amdgpu_reset_context {
	const char *cause;
};

// rig.c passes a `struct kfd_process` pointer as `mm`.
static inline struct kfd_process *kfd_lookup_process_by_mm(struct mm_struct *mm)
{
	return (struct kfd_process *)mm;
}

static inline void kfd_unref_process(struct kfd_process *process) {}

static inline u64 amdgpu_dpm_get_thermal_throttling_counter(struct amdgpu_device *adev)
{
	return ++adev->throttle_count;
}

static inline struct amdgpu_task_info *amdgpu_vm_get_task_info_pasid(struct amdgpu_device *adev, u32 pasid)
{
	return &adev->vm.task_info;
}

static inline struct amdgpu_vm *drm_priv_to_vm(void *drm_priv)
{
	return drm_priv;
}

static inline struct amdgpu_task_info *amdgpu_vm_get_task_info_vm(struct amdgpu_vm *vm)
{
	return &vm->task_info;
}

static inline void amdgpu_vm_put_task_info(struct amdgpu_task_info *task) {}

static inline void amdgpu_reset_get_desc(struct amdgpu_reset_context *context, char *text, size_t size)
{
	strscpy(text, context->cause, size);
}

#endif
