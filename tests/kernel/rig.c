// SPDX-License-Identifier: MIT OR Apache-2.0
// A kernel module that serves /dev/kfd with Linux's unmodified event code, with a topology in sysfs and no GPU.
//
// Each line written to /dev/rig raises one event of the writing process. A line has the event's name, a GPU id and the
// event's arguments, with all numbers in hexadecimal. See raise_event().
#include <linux/device.h>
#include <linux/miscdevice.h>

#include "driver.h"
#include "kfd_ioctl.h"
#include "kfd_smi_events.c"

enum { MAX_GPUS = 64, FIRST_GPU_ID = 0xb3a0, MAX_WRITE_BYTES = 1 << 20 };

static uint gpus = 2, hidden, minor = KFD_IOCTL_MINOR_VERSION, unplugged;
module_param(gpus, uint, 0);
MODULE_PARM_DESC(hidden, "number of additional GPUs whose sysfs files fail with EPERM, as in a container without access");
module_param(hidden, uint, 0);
module_param(minor, uint, 0444);
MODULE_PARM_DESC(unplugged, "id of a GPU that is in the topology, but that the ioctls reject");
module_param(unplugged, uint, 0);

static struct gpu {
	struct kfd_node node;
	struct amdgpu_device adev;
} all_gpus[MAX_GPUS];

static struct kfd_node *find_gpu(u32 id)
{
	return id - FIRST_GPU_ID < gpus && id != unplugged ? &all_gpus[id - FIRST_GPU_ID].node : NULL;
}

static void raise_reset(struct kfd_node *gpu, bool is_post_reset)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 12, 0)
	struct amdgpu_reset_context context = { "job hang on ring:comp_1.0.0" };

	kfd_smi_event_update_gpu_reset(gpu, is_post_reset, is_post_reset ? NULL : &context);
#else
	kfd_smi_event_update_gpu_reset(gpu, is_post_reset);
#endif
}

static void raise_rescheduled(struct kfd_node *gpu)
{
	struct kfd_process_device device = { gpu }, *devices = &device;
	struct kfd_process process = { current->group_leader, 1, &devices };

	kfd_smi_event_queue_restore_rescheduled((struct mm_struct *)&process);
}

// Makes the current task the owner of the GPU's address space.
static void set_task_info(struct kfd_node *gpu)
{
	struct amdgpu_task_info *info = &gpu->adev->vm.task_info;

#if HAS_LINUX_7_3_API
	info->task.pid = current->pid;
	get_task_comm(info->task.comm, current);
#else
	info->pid = current->pid;
	info->tgid = current->tgid;
	get_task_comm(info->task_name, current);
#endif
}

static void raise_vm_fault(struct kfd_node *gpu)
{
	set_task_info(gpu);
	kfd_smi_event_update_vmfault(gpu, 0);
}

static int raise_process_event(struct kfd_node *gpu, bool is_start)
{
#if HAS_LINUX_7_3_API
	struct kfd_process_device device = { gpu, &gpu->adev->vm };

	set_task_info(gpu);
	kfd_smi_event_process(&device, is_start);
	return 0;
#else
	return -EINVAL;
#endif
}

static int raise_event(const char *line)
{
#if HAS_LINUX_7_3_API
	struct task_struct *process = current->group_leader;
#else
	const pid_t process = current->tgid;
#endif
	struct kfd_node *gpu;
	char name[16];
	u64 values[6] = {};
	u32 id;

	if (sscanf(line, "%15s %x %llx %llx %llx %llx %llx %llx", name, &id, values, values + 1, values + 2, values + 3,
			values + 4, values + 5) < 2)
		return -EINVAL;
	gpu = find_gpu(id);
	if (!gpu)
		return -ENODEV;

	if (!strcmp(name, "migrate_start")) // page pages from to trigger prefetch
		kfd_smi_event_migration_start(gpu, process, values[0], values[0] + values[1], values[2], values[3], values[5],
				U32_MAX, values[4]);
	else if (!strcmp(name, "migrate_end")) // page pages from to trigger errno
#if HAS_LINUX_7_3_API
		kfd_smi_event_migration_end(gpu, process, values[0], values[0] + values[1], values[2], values[3], values[4],
				-(int)values[5]);
#else
		kfd_smi_event_migration_end(gpu, process, values[0], values[0] + values[1], values[2], values[3], values[4]);
#endif
	else if (!strcmp(name, "fault_start")) // page is_write
		kfd_smi_event_page_fault_start(gpu, process, values[0], values[1], ktime_get_boottime());
	else if (!strcmp(name, "fault_end")) // page is_migrated
		kfd_smi_event_page_fault_end(gpu, process, values[0], values[1]);
	else if (!strcmp(name, "unmap")) // page pages trigger
		kfd_smi_event_unmap_from_gpu(gpu, process, values[0], values[0] + values[1] - 1, values[2]);
	else if (!strcmp(name, "evict")) // trigger
		kfd_smi_event_queue_eviction(gpu, process, values[0]);
	else if (!strcmp(name, "restore"))
		kfd_smi_event_queue_restore(gpu, process);
	else if (!strcmp(name, "reschedule"))
		raise_rescheduled(gpu);
	else if (!strcmp(name, "vm_fault"))
		raise_vm_fault(gpu);
	else if (!strcmp(name, "throttle")) // reasons
		kfd_smi_event_update_thermal_throttling(gpu, values[0]);
	else if (!strcmp(name, "reset")) // is_after
		raise_reset(gpu, values[0]);
	else if (!strcmp(name, "process")) // is_start
		return raise_process_event(gpu, values[0]);
	else
		return -EINVAL;
	return 0;
}

static ssize_t control_write(struct file *file, const char __user *user_buffer, size_t size, loff_t *offset)
{
	char *text = size <= MAX_WRITE_BYTES ? memdup_user_nul(user_buffer, size) : ERR_PTR(-E2BIG),
			*remaining_text = text, *line;
	int error = 0;

	if (IS_ERR(text))
		return PTR_ERR(text);
	while (!error && (line = strsep(&remaining_text, "\n")))
		error = *line ? raise_event(line) : 0;
	kfree(text);
	return error ?: size;
}

static int kfd_open(struct inode *inode, struct file *file)
{
	file->private_data = current->group_leader;
	return 0;
}

static long kfd_ioctl(struct file *file, unsigned int request, unsigned long address)
{
	const struct kfd_ioctl_get_version_args version = { KFD_IOCTL_MAJOR_VERSION, minor };
	struct kfd_ioctl_smi_events_args events;
	void __user *argument = (void __user *)address;
	struct kfd_node *gpu;

	// As in the driver, only the process that opened the descriptor can use it.
	if (file->private_data != current->group_leader)
		return -EBADF;
	if (request == AMDKFD_IOC_GET_VERSION)
		return copy_to_user(argument, &version, sizeof(version)) ? -EFAULT : 0;
	if (request != AMDKFD_IOC_SMI_EVENTS)
		return -EINVAL;
	if (copy_from_user(&events, argument, sizeof(events)))
		return -EFAULT;
	gpu = find_gpu(events.gpuid);
	if (!gpu)
		return -EINVAL;
	return kfd_smi_event_open(gpu, &events.anon_fd) ?: copy_to_user(argument, &events, sizeof(events)) ? -EFAULT : 0;
}

// Node 0 is the CPU. The GPUs follow, and then the hidden ones.
static ssize_t node_show(struct kobject *directory, struct kobj_attribute *file, char *text)
{
	uint node = simple_strtoul(kobject_name(directory), NULL, 10);

	if (node > gpus)
		return -EPERM;
	if (!strcmp(file->attr.name, "gpu_id"))
		return sysfs_emit(text, "%u\n", node ? FIRST_GPU_ID + node - 1 : 0);
	if (!strcmp(file->attr.name, "name"))
		return sysfs_emit(text, "%s\n", node ? "aldebaran" : "");
	if (!node)
		return sysfs_emit(text, "cpu_cores_count 1\nsimd_count 0\n");
	return sysfs_emit(text, "cpu_cores_count 0\nsimd_count 416\nsimd_per_cu 4\ngfx_target_version 90010\n"
			  "location_id %u\ncapability %u\n", node << 8, 0x08000000);
}

static struct kobj_attribute node_files[] = {
	__ATTR(gpu_id, 0444, node_show, NULL),
	__ATTR(name, 0444, node_show, NULL),
	__ATTR(properties, 0444, node_show, NULL),
};

static const struct file_operations kfd_operations = { .owner = THIS_MODULE, .open = kfd_open,
		.unlocked_ioctl = kfd_ioctl };
static const struct file_operations control_operations = { .owner = THIS_MODULE, .write = control_write };
static struct miscdevice kfd = { MISC_DYNAMIC_MINOR, "kfd", &kfd_operations, .mode = 0666 };
static struct miscdevice control = { MISC_DYNAMIC_MINOR, "rig", &control_operations, .mode = 0666 };
static struct class kfd_class = { .name = "kfd" };
static struct device *kfd_device;
static struct kobject *directories[3 + MAX_GPUS];
static uint directory_count;

static struct kobject *add_directory(const char *name, struct kobject *parent)
{
	return directories[directory_count++] = kobject_create_and_add(name, parent);
}

// The module runs only in a dedicated virtual machine, so a failure can use BUG_ON.
static int __init rig_init(void)
{
	struct kobject *nodes, *node;
	char name[12];
	uint i, file;

	BUG_ON(gpus + hidden > MAX_GPUS);
	for (i = 0; i < gpus; i++) {
		struct gpu *gpu = &all_gpus[i];

		gpu->node = (struct kfd_node){ .id = FIRST_GPU_ID + i, .adev = &gpu->adev };
		spin_lock_init(&gpu->node.smi_lock);
		INIT_LIST_HEAD(&gpu->node.smi_clients);
	}
	BUG_ON(class_register(&kfd_class));
	kfd_device = device_create(&kfd_class, NULL, 0, NULL, "kfd");
	BUG_ON(IS_ERR(kfd_device));
	nodes = add_directory("nodes", add_directory("topology", &kfd_device->kobj));
	for (i = 0; i <= gpus + hidden; i++) {
		snprintf(name, sizeof(name), "%u", i);
		node = add_directory(name, nodes);
		for (file = 0; file < ARRAY_SIZE(node_files); file++)
			BUG_ON(sysfs_create_file(node, &node_files[file].attr));
	}
	BUG_ON(misc_register(&kfd) || misc_register(&control));
	return 0;
}

static void __exit rig_exit(void)
{
	misc_deregister(&control);
	misc_deregister(&kfd);
	while (directory_count)
		kobject_put(directories[--directory_count]);
	device_unregister(kfd_device);
	class_unregister(&kfd_class);
	// Closed streams are freed by a callback in this module.
	rcu_barrier();
}

module_init(rig_init);
module_exit(rig_exit);
MODULE_DESCRIPTION("Linux's KFD event code with no GPU");
MODULE_LICENSE("Dual MIT/GPL");
