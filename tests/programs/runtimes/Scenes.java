package demo;

import java.io.PrintStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;

/** Puts a thread to sleep in each kind of frame, prints Java's own traces, and waits for input. */
public final class Scenes {
  /** With -Xbatch, this many calls get a method through every compiler. */
  static final int OFTEN = 20_000;

  static final ByteBuffer asleep = ByteBuffer.allocateDirect(1);
  static final List<Thread> threads = new ArrayList<>();
  static volatile int sink;

  /** The tests keep this from being inlined, so that its callers have no untaken branch. */
  static void mayPause(int left) {
    if (left == 0) Native.pause(asleep);
  }

  static void innermost(int left) {
    sink++;
    mayPause(left);
  }

  static void middle(int left) {
    innermost(left);
    sink++;
  }

  static void outermost(int left) {
    sink++;
    middle(left);
  }

  static void inlined() {
    for (int left = OFTEN; ; left--) outermost(left);
  }

  static void replacedOnStack() {
    for (int left = 10 * OFTEN; ; left--) {
      sink++;
      mayPause(left);
    }
  }

  static class Shape {
    void draw(int left) {
      mayPause(left);
    }
  }

  /** To load this makes the code wrong that has inlined Shape.draw. */
  static class Late extends Shape {
    @Override
    void draw(int left) {}
  }

  static void drawOne(Shape shape, int left) {
    shape.draw(left);
  }

  static void deoptimized() {
    Shape shape = new Shape();
    for (int left = OFTEN; ; left--) drawOne(shape, left);
  }

  static void throughC() {
    for (int i = 2000; ; i--) {
      int left = i;
      Native.call(() -> innermost(left));
    }
  }

  static void größe𝒳() {
    IntStream.of(0).boxed().forEach(Scenes::mayPause);
  }

  static void byHandle() throws Throwable {
    var type = MethodType.methodType(void.class, int.class);
    var handle = MethodHandles.lookup().findStatic(Scenes.class, "middle", type);
    for (int left = OFTEN; ; left--) handle.invokeExact(left);
  }

  static void byReflection() throws Exception {
    Scenes.class.getDeclaredMethod("mayPause", int.class).invoke(null, 0);
  }

  /** Some of its arguments are on the stack. */
  static long descend(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
    if (depth == 0) mayPause((int) h);
    return depth == 0 ? a : descend(depth - 1, b, c, d, e, f, g, a, h) + 1;
  }

  static void deep() {
    for (int left = 20; ; left--) descend(900, 1, 2, 3, 4, 5, 6, 7, left);
  }

  static void neverYield() {
    outermost(0);
  }

  static void yieldAt(int depth) throws InterruptedException {
    if (depth > 0) {
      yieldAt(depth - 1);
    } else {
      Thread.sleep(1);
      mayPause(0);
    }
  }

  interface Scene {
    void play() throws Throwable;
  }

  static Runnable task(Scene scene) {
    return () -> {
      try {
        scene.play();
      } catch (Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
      }
    };
  }

  static void await(String name, Callable<Thread> starter) throws Exception {
    asleep.put(0, (byte) 0);
    Thread thread = starter.call();
    while (asleep.get(0) == 0) Thread.sleep(1);
    thread.setName(name);
    threads.add(thread);
  }

  static void start(String name, Scene scene) throws Exception {
    Thread thread = new Thread(task(scene), name);
    thread.setDaemon(true);
    await(name, () -> {
      thread.start();
      return thread;
    });
  }

  static void startVirtual(String name, Scene scene) throws Exception {
    var starter = Thread.class.getMethod("startVirtualThread", Runnable.class);
    await(name, () -> (Thread) starter.invoke(null, task(scene)));
  }

  public static void main(String[] arguments) throws Exception {
    start("inlined", Scenes::inlined);
    start("osr", Scenes::replacedOnStack);
    start("deoptimized", Scenes::deoptimized);
    start("jni", Scenes::throughC);
    start("unicode", Scenes::größe𝒳);
    start("handle", Scenes::byHandle);
    start("reflection", Scenes::byReflection);
    start("deep", Scenes::deep);
    if (Runtime.version().feature() >= 21) {
      startVirtual("virtual", Scenes::neverYield);
      startVirtual("resumed", () -> yieldAt(20));
    }
    Class.forName("demo.Scenes$Late");
    if (arguments.length > 0) Native.claimRelease(Integer.parseInt(arguments[0]));

    PrintStream out = new PrintStream(System.out, true, "UTF-8");
    for (Thread thread : threads)
      for (StackTraceElement call : thread.getStackTrace())
        out.println(String.join(" ", "call", thread.getName(), call.getClassName(),
            call.getMethodName(), call.getFileName(), "" + call.getLineNumber()));
    out.println("ready");
    System.in.read();
    Runtime.getRuntime().halt(0);
  }
}
