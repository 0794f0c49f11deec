package demo;

import java.nio.ByteBuffer;

final class Native {
  static {
    System.load(System.getProperty("native"));
  }

  /** Runs the task from C. */
  static native void call(Runnable task);

  /** Sets the flag's first byte, and sleeps for good. */
  static native void pause(ByteBuffer flag);

  static native void claimRelease(int release);
}
