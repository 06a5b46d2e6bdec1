<?xml version="1.0" encoding="UTF-8"?>
<!-- The compiler, the test runner and the linter of all tests in Java. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>rhumb</groupId>
  <artifactId>tests</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <modules>
    <module>drivers/java</module>
    <module>quartz</module>
    <module>xxl-job</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.5.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all,-processing,-classfile</arg>
            <arg>-Werror</arg>
            <arg>-parameters</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <runOrder>alphabetical</runOrder>
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC -Dorg.jboss.logging.provider=slf4j</argLine>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <includeTestSourceDirectory>true</includeTestSourceDirectory>
          <checkstyleRules>
            <module name="Checker">
              <module name="LineLength">
                <property name="max" value="120"/>
              </module>
              <module name="TreeWalker">
                <module name="AvoidStarImport"/>
                <module name="EmptyCatchBlock"/>
                <module name="Indentation"/>
                <module name="NeedBraces"/>
                <module name="StringLiteralEquality"/>
                <module name="UnusedImports"/>
                <module name="UnusedLocalVariable"/>
              </module>
            </module>
          </checkstyleRules>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
