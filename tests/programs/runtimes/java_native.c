/* The native methods of the Java programs. */
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) void call_back(JNIEnv *env, jobject task)
{
    jclass class = (*env)->GetObjectClass(env, task);
    (*env)->CallVoidMethod(env, task, (*env)->GetMethodID(env, class, "run", "()V"));
}

JNIEXPORT void Java_demo_Native_call(JNIEnv *env, jclass class, jobject task)
{
    (void)class;
    call_back(env, task);
}

JNIEXPORT void Java_demo_Native_pause(JNIEnv *env, jclass class, jobject flag)
{
    (void)class;
    *(volatile char *)(*env)->GetDirectBufferAddress(env, flag) = 1;
    for (;;)
        pause();
}

/* Has HotSpot say that it is another release. */
JNIEXPORT void Java_demo_Native_claimRelease(JNIEnv *env, jclass class, jint release)
{
    (void)env, (void)class;
    struct field {
        const char *type, *name, *own_type;
        int32_t is_static;
        uint64_t offset;
        int *address;
    } **fields = dlsym(dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD), "gHotSpotVMStructs");
    for (struct field *field = *fields; field->type; field++)
        if (strcmp(field->name, "_vm_major_version") == 0)
            *field->address = release;
}
