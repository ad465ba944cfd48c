package example;

import java.nio.ByteBuffer;

/** Classifies frames of 20x20 RGBA pixels. One instance serves one thread at a time. */
public final class Shapes implements AutoCloseable {
  static {
    System.loadLibrary("shapes_jni");
  }

  private long context = create();

  /** Takes an Image.Plane's direct buffer and row stride. */
  public float[] classify(ByteBuffer pixels, int rowBytes) {
    return run(context, pixels, rowBytes);
  }

  @Override
  public void close() {
    destroy(context);
    context = 0;
  }

  private static native long create();

  private static native float[] run(long context, ByteBuffer pixels, int rowBytes);

  private static native void destroy(long context);
}
