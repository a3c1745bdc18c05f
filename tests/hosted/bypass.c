// A tool that saves the runtime's original `hsa_queue_create`, so that a program can bypass the hooks of later tools.
void *untraced_queue_create;

int OnLoad(void ***root_table) {
    untraced_queue_create = root_table[2][2 + 7];
    return 1;
}
