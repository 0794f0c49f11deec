package demo;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Spends its time on the way in and out of methods, where frames are half built. A method named
 * "a_b_c" is called only by "a_b", so a false stack shows. The tests keep methods whose names end
 * in "Slow" from being compiled, and those that end in "Apart" from being inlined.
 */
public final class Calls {
  static final RuntimeException FAILURE = new RuntimeException();
  static final Object[] objects = new Object[256];
  static final int[] numbers = new int[64];
  static volatile long sink;
  static MethodHandle handle;

  interface Step {
    long run_virtual_step(long x);
  }

  static class One implements Step {
    public long run_virtual_step(long x) {
      return x + 1;
    }
  }

  static class Two extends One {
    public long run_virtual_step(long x) {
      return x + 2;
    }
  }

  static class Three extends One {
    public long run_virtual_step(long x) {
      return x + 3;
    }
  }

  static final One[] steps = {new One(), new Two(), new Three()};

  static void run_virtual() {
    for (int i = 0; i < 60; i++) {
      Step step = steps[i % 3];
      sink = step.run_virtual_step(i) + steps[(i + 1) % 3].run_virtual_step(i);
    }
  }

  static long run_mixed_aSlow_bApart(long a, long b, long c, long d, long e, long f, long g, long h) {
    return a + b + c + d + e + f + g + h;
  }

  static synchronized long run_mixed_aSlow_cSlow(long x) {
    long a = x, b = a + 1, c = b + 1, d = c + 1;
    return d + (long) Math.sqrt(x);
  }

  static long run_mixed_aSlow(long a, long b, long c, long d, long e, long f, long g) {
    return run_mixed_aSlow_bApart(a, b, c, d, e, f, g, 8) + run_mixed_aSlow_cSlow(a);
  }

  static void run_mixed() {
    for (int i = 0; i < 12; i++) sink = run_mixed_aSlow(i, 2, 3, 4, 5, 6, 7);
  }

  static void run_throwing_aApart_bSlow() {
    throw FAILURE;
  }

  static void run_throwing_aApart_cApart() {
    throw FAILURE;
  }

  static void run_throwing_aApart(int round) {
    if (round % 2 == 0) run_throwing_aApart_bSlow();
    else run_throwing_aApart_cApart();
  }

  static void run_throwing(int round) {
    try {
      run_throwing_aApart(round);
    } catch (RuntimeException expected) {
      sink++;
    }
  }

  static void run_memory_copy(int size) {
    int[] copy = new int[size];
    System.arraycopy(numbers, 0, copy, 0, size);
    objects[size] = copy;
  }

  static void run_memory() {
    for (int size = 40; size < 64; size++) run_memory_copy(size);
  }

  static final class Callback implements Runnable {
    static void run_native_callback() {
      sink++;
    }

    public void run() {
      run_native_callback();
    }
  }

  static void run_native() {
    Native.call(new Callback());
  }

  static void run_handle_target() {
    sink++;
  }

  static void run_handle() throws Throwable {
    for (int i = 0; i < 30; i++) handle.invokeExact();
  }

  static void run(int round) throws Throwable {
    run_virtual();
    run_mixed();
    run_throwing(round);
    run_memory();
    run_native();
    run_handle();
  }

  public static void main(String[] arguments) throws Throwable {
    MethodType type = MethodType.methodType(void.class);
    handle = MethodHandles.lookup().findStatic(Calls.class, "run_handle_target", type);
    for (int round = Integer.parseInt(arguments[0]); round > 0; round--) run(round);
  }
}
