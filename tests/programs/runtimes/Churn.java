package demo;

import java.lang.invoke.MethodHandles;

/** Loads and drops classes of one shape, so that their methods take each other's addresses. */
public final class Churn {
  static volatile long sink;

  static void spin() {
    for (int i = 0; i < 300_000; i++) sink++;
  }

  static void forA() {
    spin();
  }

  static void forB() {
    spin();
  }

  static void forC() {
    spin();
  }

  static void runOnce(char letter) throws Exception {
    byte[] bytes = Churn.class.getResourceAsStream("Dropped" + letter + ".class").readAllBytes();
    Class<?> dropped = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
    Runnable task = (Runnable) dropped.getDeclaredConstructor().newInstance();
    for (int i = 0; i < 4; i++) task.run();
  }

  public static void main(String[] arguments) throws Exception {
    System.out.println(ProcessHandle.current().pid());
    for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
      runOnce("ABC".charAt(round % 3));
      System.gc();
    }
  }
}

final class DroppedA implements Runnable {
  public void run() {
    Churn.forA();
  }
}

final class DroppedB implements Runnable {
  public void run() {
    Churn.forB();
  }
}

final class DroppedC implements Runnable {
  public void run() {
    Churn.forC();
  }
}
