#include <jni.h>

#include "shapes.h"

enum { SIDE = 20, PIXEL_BYTES = 4 };

static void throw_error(JNIEnv* env, const char* message) {
  (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), message);
}

JNIEXPORT jlong JNICALL Java_example_Shapes_create(JNIEnv* env, jclass type) {
  shapes_context* context;
  const nncc_status status = shapes_create(NULL, &context);
  if (status != NNCC_OK) throw_error(env, shapes_status_string(status));
  return (jlong)(intptr_t)context;
}

JNIEXPORT jfloatArray JNICALL Java_example_Shapes_run(JNIEnv* env, jclass type, jlong handle,
                                                      jobject pixels, jint row_bytes) {
  shapes_context* context = (shapes_context*)(intptr_t)handle;
  const jlong needed = (jlong)(SIDE - 1) * row_bytes + SIDE * PIXEL_BYTES;
  if (row_bytes <= 0 || (*env)->GetDirectBufferCapacity(env, pixels) < needed) {
    throw_error(env, "the pixels must be a direct buffer that holds a whole frame");
    return NULL;
  }
  float probabilities[SHAPES_OUTPUT0_ELEMENTS];
  if (shapes_run(context, (*env)->GetDirectBufferAddress(env, pixels), (size_t)row_bytes,
                 probabilities) != NNCC_OK) {
    throw_error(env, shapes_error(context));
    return NULL;
  }
  jfloatArray result = (*env)->NewFloatArray(env, SHAPES_OUTPUT0_ELEMENTS);
  if (result != NULL)
    (*env)->SetFloatArrayRegion(env, result, 0, SHAPES_OUTPUT0_ELEMENTS, probabilities);
  return result;
}

JNIEXPORT void JNICALL Java_example_Shapes_destroy(JNIEnv* env, jclass type, jlong handle) {
  shapes_destroy((shapes_context*)(intptr_t)handle);
}
