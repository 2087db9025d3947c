/* A client of MPICH's own PMI-1 library.  It prints the size of its values and
 * the process mapping, and then puts and gets a key and a value of the longest
 * announced sizes.  MPICH installs no header for these functions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int PMI_Init(int *spawned);
int PMI_Finalize(void);
int PMI_Barrier(void);
int PMI_KVS_Get_key_length_max(int *size);
int PMI_KVS_Get_value_length_max(int *size);
int PMI_KVS_Get_my_name(char *name, int size);
int PMI_KVS_Put(const char *name, const char *key, const char *value);
int PMI_KVS_Get(const char *name, const char *key, char *value, int size);

enum { SIZE = 4096 };

int main(void)
{
    static char name[SIZE];
    static char key[SIZE];
    static char value[SIZE];
    static char got[SIZE];
    int key_size = 0;
    int value_size = 0;

    if (PMI_Init(&(int){0}) || PMI_KVS_Get_my_name(name, SIZE) ||
        PMI_KVS_Get_key_length_max(&key_size) ||
        PMI_KVS_Get_value_length_max(&value_size) || key_size > SIZE ||
        value_size > SIZE ||
        PMI_KVS_Get(name, "PMI_process_mapping", got, value_size))
        return EXIT_FAILURE;
    printf("%d %s\n", value_size, got);
    memset(key, 'k', (size_t)key_size - 1);
    memset(value, 'v', (size_t)value_size - 1);
    return PMI_KVS_Put(name, key, value) || PMI_Barrier() ||
           PMI_KVS_Get(name, key, got, value_size) || strcmp(got, value) != 0 ||
           PMI_Finalize();
}
