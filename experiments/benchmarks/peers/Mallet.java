// MALLET's ParallelTopicModel, a few sweeps at a time. samplers.py describes the arguments and the orders.

import cc.mallet.topics.ParallelTopicModel;
import cc.mallet.types.*;
import java.io.*;
import java.nio.*;
import java.nio.file.*;
import java.util.Scanner;

public class Mallet extends ParallelTopicModel {
    static final Scanner orders = new Scanner(System.in);
    Path answer;
    int[] sums;
    int sweepsLeft;

    Mallet(String[] arguments, InstanceList documents) {
        super(Integer.parseInt(arguments[1]), 1, Double.parseDouble(arguments[3]));
        java.util.Arrays.fill(alpha, Double.parseDouble(arguments[2]));
        alphaSum = alpha[0] * numTopics;
        setNumThreads(Integer.parseInt(arguments[4]));
        setRandomSeed(Integer.parseInt(arguments[5]));
        setOptimizeInterval(0);
        setTopicDisplay(0, 0);
        printLogLikelihood = false;
        addInstances(documents);
        answer = Path.of(arguments[0], "sums");
        sums = new int[numTypes * numTopics];
    }

    /** MALLET calls this before each sweep, so one unbroken run can wait here for its orders. */
    @Override
    public void printState(File unused) throws IOException {
        while (sweepsLeft == 0) {
            System.out.println("ready");
            switch (orders.hasNext() ? orders.next() : "end") {
                case "sweep" -> sweepsLeft = orders.nextInt();
                case "add" -> addSample();
                case "write" -> writeSums();
                default -> System.exit(0);
            }
        }
        sweepsLeft--;
    }

    void addSample() {
        for (int word = 0; word < numTypes; word++)
            for (int packed : typeTopicCounts[word]) sums[word * numTopics + (packed & topicMask)] += packed >> topicBits;
    }

    void writeSums() throws IOException {
        ByteBuffer bytes = ByteBuffer.allocate(4 * sums.length).order(ByteOrder.nativeOrder());
        bytes.asIntBuffer().put(sums);
        Files.write(answer, bytes.array());
        java.util.Arrays.fill(sums, 0);
    }

    static InstanceList read(Path file) throws IOException {
        IntBuffer numbers = ByteBuffer.wrap(Files.readAllBytes(file)).order(ByteOrder.nativeOrder()).asIntBuffer();
        int[] lengths = new int[numbers.get()];
        Alphabet alphabet = new Alphabet();
        for (int word = 0, words = numbers.get(); word < words; word++) alphabet.lookupIndex(word);
        numbers.get(lengths);
        InstanceList documents = new InstanceList(alphabet, null);
        for (int length : lengths) {
            int[] tokens = new int[length];
            numbers.get(tokens);
            documents.add(new Instance(new FeatureSequence(alphabet, tokens), null, null, null));
        }
        return documents;
    }

    public static void main(String[] arguments) {
        try {
            serve(arguments);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static void serve(String[] arguments) throws IOException {
        logger.setLevel(java.util.logging.Level.WARNING);
        InstanceList documents = read(Path.of(arguments[0], "tokens"));
        Mallet warming = new Mallet(arguments, documents.subList(0, Math.min(500, documents.size())));
        warming.setNumIterations(10);
        warming.estimate(); // so that the JVM has compiled the sampler

        Mallet model = new Mallet(arguments, documents);
        model.setNumIterations(Integer.MAX_VALUE);
        model.setSaveState(1, "");
        model.estimate();
    }
}
